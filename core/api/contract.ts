import { z } from 'zod';
import type { Access } from '../access';
import type { RefusalCode } from '../refusal-codes';
import type { Scope } from '../scopes';

export type Method = 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';

/** What a route takes and gives. The gateway's checks, the OpenAPI document and the client's types all come from it. */
export interface Contract {
  summary: string;
  /** The role alone. A route that writes also checks the token's paths, with `deny`. */
  access: Access | 'public';
  /** What it does about a token that does not read `/`. */
  scope: Scope;
  /** Needed only where a parameter of the path is more than a string. */
  params?: z.ZodType;
  query?: z.ZodType;
  /** A schema for JSON, or a media type for raw bytes. */
  body?: z.ZodType | string;
  /** A schema for JSON, or a media type for raw bytes. Fields that the schema does not name are dropped. */
  response: z.ZodType | string;
  /** Every status of success, the usual one first. `[200]` unless given. */
  statuses?: [number, ...number[]];
  /** Whether it starts an operation, and so takes `Idempotency-Key`. */
  keyed?: true;
}

/** Contracts by method and path below /api/v1, such as `GET /operations/:id`. */
export type Contracts = Record<`${Method} /${string}`, Contract>;

export const BYTES = 'application/octet-stream';

/** A handler gives a Date, and a client gets ISO 8601. */
export const timestamp = z
  .date()
  .transform((date) => date.toISOString())
  .pipe(z.iso.datetime());

export const commitId = z.string().regex(/^[0-9a-f]{40}$/, 'takes a full commit id');
export const wholeNumber = z.coerce.number<number | string>().int();
export const idParams = z.object({ id: wholeNumber.min(1) });

/** The code is a plain string on the wire, since later releases add codes. */
const code = z.string() as z.ZodType<RefusalCode, RefusalCode>;
export const refusalSchema = z.object({ code, message: z.string(), hint: z.string() });

/** How any route refuses: an RFC 9457 document. */
export const problemSchema = z.object({
  type: z.string(),
  title: z.string(),
  status: z.int(),
  detail: z.string(),
  code: code.describe('Stable: programs may branch on it.'),
  hint: z.string().describe('What to do next.'),
  operationId: z.string().optional().describe('The operation that was refused, if one was recorded.'),
  proposalId: z.int().optional().describe('The proposal that did not land.'),
});
export type ProblemDocument = z.output<typeof problemSchema>;

/** Query parameters of a list. `cursor` is the `next` of the page before. */
export const pageQuery = { cursor: z.string().min(1).optional(), limit: wholeNumber.min(1).max(1000).default(100) };

/** The same, for a list whose cursor is a row's number. */
export const numberedPageQuery = { ...pageQuery, cursor: wholeNumber.min(0).optional() };

export interface Page<Item> {
  items: Item[];
  next: string | null;
}

export function pageSchema<Item extends z.ZodType>(
  item: Item,
): z.ZodObject<{ items: z.ZodArray<Item>; next: z.ZodNullable<z.ZodString> }> {
  return z.object({ items: z.array(item), next: z.string().nullable() });
}

/** Ask the database for `limit + 1` rows: the extra one shows that there is another page. */
export function pageOf<Row>(rows: Row[], limit: number, cursorOf: (row: Row) => string | number): Page<Row> {
  const items = rows.slice(0, limit);
  const last = items.at(-1);
  return { items, next: rows.length > limit && last !== undefined ? String(cursorOf(last)) : null };
}
