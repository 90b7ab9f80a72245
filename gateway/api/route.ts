import type { Context } from 'koa';
import { z } from 'zod';
import type { Requester } from '../../core/access';
import type { RepoPath } from '../../core/paths';
import type { RefusalCode } from '../../core/refusal-codes';
import type { Access } from '../auth';
import type { Gateway } from '../gateway';

/** One request, checked against its route. */
export interface Call<Params, Query, Body> extends Gateway {
  ctx: Context;
  requester: Requester;
  params: Params;
  query: Query;
  body: Body;
  idempotencyKey: string | undefined;
  /** Fires if the client hangs up. */
  signal: AbortSignal;
  /** Reads a directory's path from the request, or answers 400. */
  path: (text: string) => RepoPath;
}

/** A route under /api/v1. Its schemas both check requests and make the OpenAPI document. */
export interface Route<Params = unknown, Query = unknown, Body = unknown, Answer = unknown> {
  method: 'GET' | 'POST' | 'PUT' | 'DELETE';
  /** Such as `/operations/:id`. */
  path: string;
  summary: string;
  /** The role alone. A handler that writes checks the token's paths itself, with `deny`. */
  access: Access | 'public';
  params?: z.ZodType<Params>;
  query?: z.ZodType<Query>;
  body?: z.ZodType<Body>;
  /** A schema for JSON, or a media type. A handler that answers on `ctx` itself gives undefined. */
  response: z.ZodType<Answer> | string;
  /** 200 unless given. A handler may set another on `ctx`. */
  status?: number;
  /** Whether it starts an operation, and so takes `Idempotency-Key`. */
  keyed?: true;
  /** Throws a `Problem` to refuse. */
  handle(call: Call<Params, Query, Body>): Promise<NoInfer<Answer>> | NoInfer<Answer>;
}

/** Only ties a handler's types to its schemas. */
export function route<Params = Record<string, string>, Query = unknown, Body = unknown, Answer = unknown>(
  definition: Route<Params, Query, Body, Answer>,
): Route {
  return definition;
}

export const refusalSchema = z.object({ code: z.string() as z.ZodType<RefusalCode>, message: z.string(), hint: z.string() });

/** Query parameters of a list. `cursor` is the `next` of the page before. */
export const pageQuery = {
  cursor: z.string().min(1).optional(),
  limit: z.coerce.number().int().min(1).max(1000).default(100),
};

/** The same, for a list whose cursor is a row's number. */
export const numberedPageQuery = { ...pageQuery, cursor: z.coerce.number().int().min(0).optional() };

export interface Page<Item> {
  items: Item[];
  next: string | null;
}

export function pageSchema<Item>(item: z.ZodType<Item>): z.ZodType<Page<Item>> {
  return z.object({ items: z.array(item), next: z.string().nullable() });
}

/** Ask the database for `limit + 1` rows: the extra one shows that there is another page. */
export function pageOf<Row>(rows: Row[], limit: number, cursorOf: (row: Row) => string | number): Page<Row> {
  const items = rows.slice(0, limit);
  const last = items.at(-1);
  return { items, next: rows.length > limit && last !== undefined ? String(cursorOf(last)) : null };
}
