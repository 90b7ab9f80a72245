import type { RequestListener } from 'node:http';
import Koa from 'koa';
import { ROUTES } from '../core/api';
import { refusal } from '../core/refusal';
import type { Monorepo } from '../monorepo/monorepo';
import { HANDLERS } from './api';
import { refuseMcpSessions } from './api/mcp';
import { apiRouter } from './api/router';
import { Authenticator, refuseForgeries } from './auth';
import { smartHttp } from './git';
import { lfs } from './lfs';
import { pages } from './pages';
import { probeRouter } from './probes';
import { answerProblems, notFound, Problem } from './problem';
import { createRequestTurns, paceArrivals, trackCallers } from './turns';

const SHUTTING_DOWN = refusal('SHUTTING_DOWN', 'This server is shutting down.', 'Try again in a moment.');

export async function createGateway(repo: Monorepo, url: string, stopping: AbortSignal): Promise<RequestListener> {
  const gateway = {
    repo,
    auth: await Authenticator.create(repo, url, stopping),
    turns: createRequestTurns(repo.settings.limits),
    stopping,
  };
  const app = new Koa();
  app.on('error', (error) => repo.log.debug({ err: error }, 'a connection broke'));
  app.use(answerProblems(repo.log));
  app.use((ctx, next) => {
    ctx.set('X-Content-Type-Options', 'nosniff');
    if (stopping.aborted) throw new Problem(SHUTTING_DOWN);
    return next();
  });
  app.use(paceArrivals());
  app.use(trackCallers());
  app.use(refuseForgeries(repo.settings));
  app.use(smartHttp(gateway));
  app.use(lfs(gateway));
  app.use(probeRouter(repo).routes());
  app.use(refuseMcpSessions);
  app.use(apiRouter(gateway, ROUTES, HANDLERS).routes());
  app.use(pages(repo.settings));
  app.use((ctx) => {
    throw notFound(`Nothing answers ${ctx.method} here.`, 'Clone a directory with git, or see /api/v1/openapi.json.');
  });
  const handle = app.callback();
  return (request, response) => void handle(request, response);
}
