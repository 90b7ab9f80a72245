import Router from '@koa/router';
import type { Monorepo } from '../monorepo/monorepo';
import { obstaclesToLanding } from '../monorepo/readiness';
import { registry } from '../runtime/metrics';

/** What load balancers and Prometheus ask. They need no token, and reveal no path or name. */
export function probeRouter(repo: Monorepo): Router {
  return new Router()
    .get('/healthz', (ctx) => void (ctx.body = { alive: true }))
    .get('/readyz', async (ctx) => {
      const obstacles = await obstaclesToLanding(repo);
      ctx.status = obstacles.length === 0 ? 200 : 503;
      ctx.body = { ready: obstacles.length === 0, obstacles };
    })
    .get('/metrics', async (ctx) => {
      ctx.type = registry.contentType;
      ctx.body = await registry.metrics();
    });
}
