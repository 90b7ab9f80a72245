import Router, { type RouterContext } from '@koa/router';
import type { Context } from 'koa';
import type { Requester } from '../../core/access';
import type { Params, Route, RouteContract, Shape } from '../../core/api';
import { parsePath, type PathLimits, type RepoPath } from '../../core/paths';
import type { Refusal } from '../../core/refusal';
import { denyListing, denyRead } from '../../core/scopes';
import { veilRefusal } from '../../core/veil';
import type { Reading } from '../../monorepo/scopes/sight';
import type { Gateway } from '../auth';
import { badRequest, orProblem, Problem } from '../problem';
import { closeSignal, parsed, readBody, readJson } from '../request';
import { keepTurn } from '../turns';

export const API_PREFIX = '/api/v1';
const LONGEST_KEY = 255;
const NOBODY: Requester = { name: 'anonymous', kind: 'user', paths: [], readPaths: [], roles: [], groups: [] };

/** What every handler is given. */
export interface Call extends Gateway {
  repo: Reading;
  ctx: Context;
  requester: Requester;
  idempotencyKey: string | undefined;
  /** Fires if the client hangs up. */
  signal: AbortSignal;
  /** Reads a directory's path from the request, or answers 400, or 403 if the token may not read it. An absent one stays absent. */
  path: <Text extends string | undefined>(text: Text) => Text extends string ? RepoPath : undefined;
  /** The same for a path that only narrows a filtered list, and so may lie above what the token reads. */
  around: Call['path'];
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

function pathReader(limits: PathLimits, deny: (path: RepoPath) => Refusal | undefined): Call['path'] {
  return ((text?: string) => {
    if (text === undefined) return text;
    const path = orProblem(parsePath(text, limits));
    return orProblem(deny(path) ?? path);
  }) as Call['path'];
}

async function veilingProblems(handle: AnyHandler, call: Call): Promise<unknown> {
  try {
    return await handle(call);
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    throw new Problem(veilRefusal(call.requester, error.refusal), error.more).overrideStatus(error.status);
  }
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
  ctx.status = statuses[0];
  const answer = await veilingProblems(handle, {
    ...gateway,
    ...request,
    repo: { ...gateway.repo, reader: requester },
    ctx,
    requester,
    idempotencyKey,
    path: pathReader(limits, (path) => denyRead(requester, path)),
    around: pathReader(limits, (path) => denyListing(requester, path)),
    signal: closeSignal(ctx),
  });
  if (answer === undefined) return;
  // The status is checked, and the answer parsed, so that the contract and the answers cannot drift apart.
  if (!statuses.includes(ctx.status)) throw new Error(`the contract of ${route.path} lacks the status ${ctx.status}`);
  ctx.body = typeof response === 'string' ? answer : response.parse(answer);
  if (typeof response === 'string') ctx.type = response;
}
