import type { z } from 'zod';
import { BRANCHES_API } from './branches';
import { COMMENTS_API } from './comments';
import type { Contract, Method } from './contract';
import { EVENTS_API } from './events';
import { HEALTH_API } from './health';
import { LEASES_API } from './leases';
import { MCP_API } from './mcp';
import { MOUNTS_API } from './mounts';
import { MOVES_API } from './moves';
import { OPERATIONS_API } from './operations';
import { POLICY_API } from './policy';
import { PROPOSALS_API } from './proposals';
import { QUEUE_API } from './queue';
import { READS_API } from './reads';
import { SESSIONS_API } from './sessions';
import { SECRETS_API } from './secrets';
import { STORAGE_API } from './storage';
import { TAGS_API } from './tags';
import { TOKENS_API } from './tokens';
import { TRAINS_API } from './trains';
import { VIEWS_API } from './views';
import { WORKTREES_API } from './worktrees';

const API = {
  ...BRANCHES_API,
  ...COMMENTS_API,
  ...EVENTS_API,
  ...HEALTH_API,
  ...LEASES_API,
  ...MCP_API,
  ...MOUNTS_API,
  ...MOVES_API,
  ...OPERATIONS_API,
  ...POLICY_API,
  ...PROPOSALS_API,
  ...QUEUE_API,
  ...READS_API,
  ...SESSIONS_API,
  ...SECRETS_API,
  ...STORAGE_API,
  ...TAGS_API,
  ...TOKENS_API,
  ...TRAINS_API,
  ...VIEWS_API,
  ...WORKTREES_API,
};

export type Api = typeof API;
/** A method and a path, such as `GET /operations/:id`. */
export type Route = keyof Api;

export interface RouteContract extends Contract {
  method: Method;
  path: string;
}

export const ROUTES = Object.entries(API).map(([route, contract]): RouteContract => {
  const [method, path] = route.split(' ') as [Method, string];
  return { ...contract, method, path };
});

/** The type of one part of a route, before (`input`) or after (`output`) its schema. `Raw` stands for a media type. */
export type Shape<R extends Route, Part extends keyof Contract, Side extends 'input' | 'output', Raw = never> =
  Api[R] extends Record<Part, infer Schema> ? (Schema extends z.ZodType ? Schema['_zod'][Side] : Raw) : undefined;

type NamesIn<Path> = Path extends `${infer Head}/${infer Rest}`
  ? NamesIn<Head> | NamesIn<Rest>
  : Path extends `:${infer Name}`
    ? Name
    : never;

export type Params<R extends Route> = Api[R] extends { params: unknown }
  ? Shape<R, 'params', 'output'>
  : Record<NamesIn<R>, string>;

/** A route's JSON answer, as a client gets it. */
export type Answer<R extends Route> = Shape<R, 'response', 'output'>;

/** One item of a route's list. */
export type Item<R extends Route> = Answer<R> extends { items: (infer One)[] } ? One : never;
