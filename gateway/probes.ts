import type { RequestListener } from 'node:http';
import Router from '@koa/router';
import Koa from 'koa';
import { diagnose } from '../monorepo/health/diagnose';
import { refreshGauges } from '../monorepo/health/vitals';
import type { Monorepo } from '../monorepo/monorepo';
import { registry } from '../runtime/metrics';
import { answerProblems } from './problem';

/** What load balancers and Prometheus ask. They need no token, and reveal no path, requester or address. */
export function probeRouter(repo: Monorepo): Router {
  return new Router()
    .get('/healthz', (ctx) => void (ctx.body = { alive: true }))
    .get('/readyz', async (ctx) => {
      const failing = (await diagnose(repo)).filter(({ ok }) => !ok).map(({ name }) => name);
      ctx.status = failing.length === 0 ? 200 : 503;
      ctx.body = { ready: failing.length === 0, failing };
    })
    .get('/metrics', async (ctx) => {
      await refreshGauges(repo);
      ctx.type = registry.contentType;
      ctx.body = await registry.metrics();
    });
}

/** The HTTP server of a worker, which has only the probes. */
export function probesAlone(repo: Monorepo): RequestListener {
  const handle = new Koa().use(answerProblems(repo.log)).use(probeRouter(repo).routes()).callback();
  return (request, response) => void handle(request, response);
}
