// The contracts come in as types alone, so that a client loads no schema and starts quickly.
import type { Answer, Item, Params, Route, Shape } from '../core/api';
import type { OutboxEvent } from '../core/events';
import { RefusedError, TrunklineError } from '../core/refusal';
import { errorOf, framesOf, readJson, readText, textOf, unreachable, type RawAnswer } from './answers';
import { KEYED, mayPass, newKey, pause } from './retry';

export { readText, RefusedError, textOf, TrunklineError };
export type { Answer, Item, RawAnswer, Route };

/** The part of `fetch` that the client calls. */
export type Send = (
  url: URL,
  request: { method: string; headers: Record<string, string>; body?: string | Uint8Array; signal?: AbortSignal },
) => Promise<RawAnswer>;

export interface ClientOptions {
  /** With no path: `http://127.0.0.1:7420`. */
  url: string;
  token?: string;
  /** `fetch` unless given. */
  send?: Send;
  /** How often to repeat a request that is safe to repeat; 5 unless given. */
  retries?: number;
  /** For requests that bring none of their own. */
  signal?: AbortSignal;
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
  signal?: AbortSignal;
}

export type Request<R extends Route> = Part<'params', Params<R>> &
  Part<'query', Query<R>> &
  Part<'body', Body<R>> &
  Extras;
type Arguments<R extends Route> = object extends Request<R> ? [request?: Request<R>] : [request: Request<R>];

type AsJson<T> = T extends Date
  ? string
  : T extends string
    ? T
    : T extends object
      ? { [Key in keyof T]: AsJson<T[Key]> }
      : T;

/** Checking its `type` narrows its `data`. */
export type TrunklineEvent = AsJson<OutboxEvent> & { number: number; timestamp: string };

export interface EventOptions extends Omit<Query<'GET /events'>, 'after'> {
  /** The number of the last event that was seen. By default it starts from now. */
  after?: number | string;
  signal?: AbortSignal;
}

type Scalar = string | number | boolean;

interface AnyRequest extends Extras {
  params?: Record<string, Scalar>;
  query?: Record<string, Scalar | Scalar[] | undefined>;
  body?: unknown;
}

/**
 * The HTTP API, as in `call('POST /proposals/:id/close', { params: { id } })`. It throws a `TrunklineError`, which is a
 * `RefusedError` if the server refused.
 */
export class Trunkline {
  constructor(private readonly options: ClientOptions) {}

  /** Calls a route that answers with JSON. */
  call<R extends Route>(route: R, ...[request]: Arguments<R>): Promise<Answer<R>> {
    return this.retrying(route, request as AnyRequest, readJson<Answer<R>>);
  }

  /** Calls a route that answers with text, such as a file or a log. */
  text<R extends Route>(route: R, ...[request]: Arguments<R>): Promise<string> {
    return this.retrying(route, request as AnyRequest, readText);
  }

  /** Calls any route, and gives its answer unread, to stream from. */
  open<R extends Route>(route: R, ...[request]: Arguments<R>): Promise<RawAnswer> {
    return this.retrying(route, request as AnyRequest, (answer) => answer);
  }

  /** The items of a list. It fetches each page as the loop reaches it, and throws at the end of a list that was cut. */
  async *items<R extends Route>(route: R, ...[request]: Arguments<R>): AsyncGenerator<Item<R>> {
    const { query, ...rest } = (request ?? {}) as AnyRequest;
    for (let cursor = query?.cursor; ;) {
      const read = readJson<{ items: Item<R>[]; next: string | null; cut?: string | null }>;
      const page = await this.retrying(route, { ...rest, query: { limit: 1000, ...query, cursor } }, read);
      yield* page.items;
      if (page.next === null && page.cut) throw new TrunklineError(page.cut, 'READ_TOO_COSTLY', 'Ask for less.');
      if (page.next === null) return;
      cursor = page.next;
    }
  }

  /** The items of every page of a list. */
  async all<R extends Route>(route: R, ...request: Arguments<R>): Promise<Item<R>[]> {
    const items: Item<R>[] = [];
    for await (const item of this.items(route, ...request)) items.push(item);
    return items;
  }

  /** Follows events until `signal` fires. After a broken connection it resumes, and neither skips nor repeats one. */
  async *events({ signal = this.options.signal, after, ...filter }: EventOptions = {}): AsyncGenerator<TrunklineEvent> {
    for (let failures = 0; !signal?.aborted; await pause(failures++, 0, signal)) {
      try {
        for await (const { id, data } of framesOf(
          await this.send('GET /events', { query: { ...filter, after }, signal }),
        )) {
          [after, failures] = [id ?? after, 0];
          if (data) yield JSON.parse(data) as TrunklineEvent;
        }
      } catch (error) {
        if (!mayPass(error)) throw error;
      }
    }
  }

  /** Only a read, or a write that carries a key, is safe to repeat. */
  private async retrying<T>(
    route: Route,
    given: AnyRequest = {},
    read: (answer: RawAnswer) => T | Promise<T>,
  ): Promise<T> {
    const { retries = 5 } = this.options;
    const isKeyed = route in KEYED;
    const idempotencyKey = given.idempotencyKey ?? (isKeyed && retries > 0 ? newKey() : undefined);
    const { signal = this.options.signal } = given;
    for (let failures = 0; ; failures++) {
      let retryAfterMs = 0;
      try {
        const note = ({ headers }: RawAnswer): number =>
          (retryAfterMs = 1000 * (Number(headers.get('retry-after')) || 0));
        return await read(await this.send(route, { ...given, idempotencyKey, signal }, note));
      } catch (error) {
        signal?.throwIfAborted();
        if (failures >= retries || !(isKeyed || route.startsWith('GET ')) || !mayPass(error)) throw error;
      }
      await pause(failures, retryAfterMs, signal);
    }
  }

  private async send(route: Route, request: AnyRequest, onRefusal?: (answer: RawAnswer) => void): Promise<RawAnswer> {
    // eslint-disable-next-line @typescript-eslint/no-unnecessary-type-assertion -- A browser's types for `fetch` need it.
    const { url: origin, token, send = fetch as Send } = this.options;
    const { params = {}, query = {}, body, idempotencyKey, signal } = request;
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
    const answer = await send(url, { method, headers, body: isRaw ? body : JSON.stringify(body), signal }).catch(
      (error: Error) => {
        throw unreachable(`Cannot reach Trunkline at ${origin}: ${error.message}`);
      },
    );
    if (answer.status < 300 || answer.status === 304) return answer;
    onRefusal?.(answer);
    throw await errorOf(answer, origin);
  }
}
