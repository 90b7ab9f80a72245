import Router, { type RouterContext } from '@koa/router';
import type { z } from 'zod';
import type { Requester } from '../../core/access';
import { parsePath } from '../../core/paths';
import { describeIssues } from '../../runtime/settings/document';
import type { Gateway } from '../gateway';
import { badRequest, orProblem } from '../problem';
import { closeSignal, readJson } from '../request';
import type { Route } from './route';

export const API_PREFIX = '/api/v1';
const LONGEST_KEY = 255;
const NOBODY: Requester = { name: 'anonymous', kind: 'user', paths: [], roles: [] };

export function apiRouter(gateway: Gateway, routes: Route[]): Router {
  const router = new Router({ prefix: API_PREFIX });
  for (const route of routes) router.register(route.path, [route.method], (ctx) => serve(gateway, route, ctx));
  return router;
}

async function serve(gateway: Gateway, route: Route, ctx: RouterContext): Promise<void> {
  const { limits } = gateway.repo.settings;
  const requester = route.access === 'public' ? NOBODY : await gateway.auth.require(ctx, route.access);
  const idempotencyKey = ctx.get('Idempotency-Key') || undefined;
  if (idempotencyKey && idempotencyKey.length > LONGEST_KEY) {
    throw badRequest(`Idempotency-Key takes up to ${LONGEST_KEY} characters.`);
  }
  const request = {
    params: check(route.params, ctx.params),
    query: check(route.query, { ...ctx.query }),
    body: route.body && check(route.body, await readJson(ctx, limits)),
  };
  ctx.status = route.status ?? 200;
  const answer = await route.handle({
    ...gateway,
    ...request,
    ctx,
    requester,
    idempotencyKey,
    signal: closeSignal(ctx),
    path: (text) => orProblem(parsePath(text, limits)),
  });
  if (answer === undefined) return;
  // Parsing drops whatever the schema does not name, so the document and the answers cannot drift apart.
  ctx.body = typeof route.response === 'string' ? answer : route.response.parse(answer);
  if (typeof route.response === 'string') ctx.type = route.response;
}

function check(schema: z.ZodType | undefined, value: unknown): unknown {
  const result = schema?.safeParse(value);
  if (result?.error) throw badRequest(`${describeIssues(result.error).slice(0, 10).join('; ')}.`);
  return result ? result.data : value;
}
