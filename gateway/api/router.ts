import Router, { type RouterContext } from '@koa/router';
import type { Context } from 'koa';
import type { Requester } from '../../core/access';
import type { Params, Route, RouteContract, Shape } from '../../core/api';
import { parsePath, type RepoPath } from '../../core/paths';
import type { Gateway } from '../auth';
import { badRequest, orProblem } from '../problem';
import { closeSignal, parsed, readBody, readJson } from '../request';
import { keepTurn } from '../turns';

export const API_PREFIX = '/api/v1';
const LONGEST_KEY = 255;
const NOBODY: Requester = { name: 'anonymous', kind: 'user', paths: [], readPaths: [], roles: [], groups: [] };

/** What every handler is given. */
export interface Call extends Gateway {
  ctx: Context;
  requester: Requester;
  idempotencyKey: string | undefined;
  /** Fires if the client hangs up. */
  signal: AbortSignal;
  /** Reads a directory's path from the request, or answers 400. An absent one stays absent. */
  path: <Text extends string | undefined>(text: Text) => Text extends string ? RepoPath : undefined;
}

/** A request to one route, checked against its contract. */
export interface CallTo<R extends Route> extends Call {
  params: Params<R>;
  query: Shape<R, 'query', 'output'>;
  body: Shape<R, 'body', 'output', Buffer>;
}

/** What a route's handler gives. For a raw answer that is a body for Koa, or nothing if it has answered on `ctx`. */
export type Reply<R extends Route> = Shape<R, 'response', 'input', string | object | void>;

/** A handler for each of these contracts. It throws a `Problem` to refuse, and may set another status on `ctx`. */
export type Handlers<Contracts> = { [R in keyof Contracts & Route]: (call: CallTo<R>) => Promise<Reply<R>> | Reply<R> };

type AnyHandler = (call: Call) => unknown;

export function apiRouter(gateway: Gateway, routes: RouteContract[], handlers: Record<string, unknown>): Router {
  const router = new Router({ prefix: API_PREFIX });
  for (const route of routes) {
    const handle = handlers[`${route.method} ${route.path}`] as AnyHandler;
    router.register(route.path, [route.method], (ctx) => serve(gateway, route, handle, ctx));
  }
  return router;
}

async function serve(gateway: Gateway, route: RouteContract, handle: AnyHandler, ctx: RouterContext): Promise<void> {
  const { limits } = gateway.repo.settings;
  const { access, params, query, body, response, statuses = [200] } = route;
  const requester = access === 'public' ? NOBODY : await gateway.auth.require(ctx, access, route.scope);
  const idempotencyKey = ctx.get('Idempotency-Key') || undefined;
  if (idempotencyKey && idempotencyKey.length > LONGEST_KEY) {
    throw badRequest(`Idempotency-Key takes up to ${LONGEST_KEY} characters.`);
  }
  if (route.keyed) await keepTurn(gateway.turns.inFlight);
  const request = {
    params: params ? parsed(params, ctx.params) : ctx.params,
    query: query && parsed(query, { ...ctx.query }),
    body: typeof body === 'string' ? await readBody(gateway, ctx) : body && parsed(body, await readJson(gateway, ctx)),
  };
  const path = ((text?: string) => (text === undefined ? text : orProblem(parsePath(text, limits)))) as Call['path'];
  ctx.status = statuses[0];
  const answer = await handle({
    ...gateway,
    ...request,
    ctx,
    requester,
    idempotencyKey,
    path,
    signal: closeSignal(ctx),
  });
  if (answer === undefined) return;
  // The status is checked, and the answer parsed, so that the contract and the answers cannot drift apart.
  if (!statuses.includes(ctx.status)) throw new Error(`the contract of ${route.path} lacks the status ${ctx.status}`);
  ctx.body = typeof response === 'string' ? answer : response.parse(answer);
  if (typeof response === 'string') ctx.type = response;
}
