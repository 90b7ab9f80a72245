// The contracts come in as types alone, so that a client loads no schema and starts quickly.
import type { Answer, Item, Params, Route, Shape } from '../core/api';
import type { ProblemDocument } from '../core/api/contract';
import { RefusedError } from '../core/refusal';
import { UserError } from '../core/user-error';

export type { Answer, Item, Route };

/** The part of `fetch`'s response that the client reads. */
export interface RawAnswer {
  status: number;
  headers: { get(name: string): string | null };
  body: AsyncIterable<Uint8Array> | null;
}

/** The part of `fetch` that the client calls. */
export type Send = (
  url: URL,
  request: { method: string; headers: Record<string, string>; body?: string | Uint8Array },
) => Promise<RawAnswer>;

export interface ClientOptions {
  /** With no path: `http://127.0.0.1:7420`. */
  url: string;
  token?: string;
  /** `fetch` unless given. */
  send?: Send;
}

/** Each value may be given as it is written in a URL or as the server reads it, such as `'false'` or `false`. */
export type Query<R extends Route, Written = Shape<R, 'query', 'input'>, Read = Shape<R, 'query', 'output'>> = {
  [Key in keyof Written]: Written[Key] | Read[Key & keyof Read];
};
export type Body<R extends Route> = Shape<R, 'body', 'input', Uint8Array>;

/** A part of a request, which may be left out if nothing in it is required. */
type Part<Name extends string, Value> = undefined extends Value
  ? { [Key in Name]?: never }
  : object extends Value
    ? { [Key in Name]?: Value }
    : { [Key in Name]: Value };

interface Extras {
  headers?: Record<string, string>;
  idempotencyKey?: string;
}

export type Request<R extends Route> = Part<'params', Params<R>> &
  Part<'query', Query<R>> &
  Part<'body', Body<R>> &
  Extras;
type Arguments<R extends Route> = object extends Request<R> ? [request?: Request<R>] : [request: Request<R>];

type Scalar = string | number | boolean;

interface AnyRequest extends Extras {
  params?: Record<string, Scalar>;
  query?: Record<string, Scalar | Scalar[] | undefined>;
  body?: unknown;
}

/**
 * The HTTP API, as in `call('POST /proposals/:id/close', { params: { id } })`. It throws a `RefusedError` if the server
 * refuses, and a plain `UserError` if no Trunkline answers.
 */
export class Trunkline {
  constructor(private readonly options: ClientOptions) {}

  /** Calls a route that answers with JSON. */
  async call<R extends Route>(route: R, ...[request]: Arguments<R>): Promise<Answer<R>> {
    return readJson(await this.send(route, request as AnyRequest));
  }

  /** The items of every page of a list. */
  async all<R extends Route>(route: R, ...[request]: Arguments<R>): Promise<Item<R>[]> {
    const { query, ...rest } = (request ?? {}) as AnyRequest;
    const items: Item<R>[] = [];
    for (let cursor: string | undefined; ;) {
      const answer = await this.send(route, { ...rest, query: { limit: 1000, ...query, cursor } });
      const page = await readJson<{ items: Item<R>[]; next: string | null }>(answer);
      items.push(...page.items);
      if (page.next === null) return items;
      cursor = page.next;
    }
  }

  /** Calls any route, and gives its answer unread, to stream from. */
  open<R extends Route>(route: R, ...[request]: Arguments<R>): Promise<RawAnswer> {
    return this.send(route, request as AnyRequest);
  }

  private async send(route: Route, request: AnyRequest = {}): Promise<RawAnswer> {
    const { url: origin, token, send = fetch } = this.options;
    const { params = {}, query = {}, body, idempotencyKey } = request;
    const [method = '', pattern = ''] = route.split(' ');
    const path = pattern.replace(/:(\w+)/g, (_, name: string) => encodeURIComponent(params[name] ?? ''));
    const url = new URL(`/api/v1${path}`, origin);
    for (const [name, values = []] of Object.entries(query)) {
      for (const value of [values].flat()) url.searchParams.append(name, String(value));
    }
    const isRaw = body instanceof Uint8Array;
    const headers = {
      ...(token && { Authorization: `Bearer ${token}` }),
      ...(idempotencyKey && { 'Idempotency-Key': idempotencyKey }),
      ...(body !== undefined && { 'Content-Type': isRaw ? 'application/octet-stream' : 'application/json' }),
      ...request.headers,
    };
    const answer = await send(url, { method, headers, body: isRaw ? body : JSON.stringify(body) }).catch(
      (error: Error) => {
        throw new UserError(`Cannot reach Trunkline at ${origin}: ${error.message}`);
      },
    );
    if (answer.status < 300 || answer.status === 304) return answer;
    if (!answer.headers.get('content-type')?.startsWith('application/problem+json')) {
      throw new UserError(`${origin} answered ${answer.status}, and not as Trunkline would. Is that its address?`);
    }
    const problem = await readJson<ProblemDocument>(answer);
    throw new RefusedError({ code: problem.code, message: problem.detail, hint: problem.hint }, problem);
  }
}

/** An answer's UTF-8 text, in pieces as it comes. */
export async function* textOf({ body }: RawAnswer): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  for await (const chunk of body ?? []) yield decoder.decode(chunk, { stream: true });
  yield decoder.decode();
}

async function readJson<T>(answer: RawAnswer): Promise<T> {
  let text = '';
  for await (const piece of textOf(answer)) text += piece;
  return JSON.parse(text) as T;
}
