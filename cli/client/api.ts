import { request as httpRequest, type IncomingMessage } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { text } from 'node:stream/consumers';
import type { RefusalCode } from '../../core/refusal-codes';
import { UserError } from '../../core/user-error';
import { RefusedError } from '../exit';
import type { Location } from './locate';

export interface RequestOptions {
  query?: Record<string, string | number | boolean | undefined | null>;
  body?: unknown;
  headers?: Record<string, string>;
  idempotencyKey?: string;
}

/** The HTTP API. It uses `node:http`, since `fetch` gives up on an answer that takes five minutes. */
export class Api {
  constructor(readonly location: Location) {}

  get<T>(path: string, query?: RequestOptions['query']): Promise<T> {
    return this.json('GET', path, { query });
  }

  /** The items of every page of a list. */
  async all<Item>(path: string, query?: RequestOptions['query']): Promise<Item[]> {
    const items: Item[] = [];
    let cursor: string | null = null;
    do {
      const page: { items: Item[]; next: string | null } = await this.get(path, { limit: 1000, ...query, cursor });
      items.push(...page.items);
      cursor = page.next;
    } while (cursor !== null);
    return items;
  }

  post<T>(path: string, body: unknown = {}, idempotencyKey?: string): Promise<T> {
    return this.json('POST', path, { body, idempotencyKey });
  }

  async json<T>(method: string, path: string, options: RequestOptions = {}): Promise<T> {
    return JSON.parse(await text(await this.open(method, path, options))) as T;
  }

  /** Gives a successful response to stream from, and throws any other. */
  async open(method: string, path: string, options: RequestOptions = {}): Promise<IncomingMessage> {
    const response = await this.send(method, path, options);
    const status = response.statusCode ?? 0;
    if (status < 300) return response;
    const body = await text(response);
    if (!response.headers['content-type']?.startsWith('application/problem+json')) {
      throw new UserError(`${this.location.url} answered ${status}, and not as Trunkline would. Is that its address?`);
    }
    const problem = JSON.parse(body) as { code: RefusalCode; detail: string; hint: string };
    throw new RefusedError({ code: problem.code, message: problem.detail, hint: problem.hint }, problem);
  }

  private send(
    method: string,
    path: string,
    { query = {}, body, headers, idempotencyKey }: RequestOptions,
  ): Promise<IncomingMessage> {
    const { url: origin, token } = this.location;
    const url = new URL(`/api/v1${path}`, origin);
    for (const [key, value] of Object.entries(query)) {
      if (value !== undefined && value !== null) url.searchParams.set(key, String(value));
    }
    const allHeaders = {
      ...(token && { Authorization: `Bearer ${token}` }),
      ...(idempotencyKey && { 'Idempotency-Key': idempotencyKey }),
      ...(body !== undefined && { 'Content-Type': 'application/json' }),
      ...headers,
    };
    return new Promise((resolve, reject) => {
      (url.protocol === 'https:' ? httpsRequest : httpRequest)(
        url,
        { method, headers: allHeaders, agent: false },
        resolve,
      )
        .on('error', (error) => reject(new UserError(`Cannot reach Trunkline at ${origin}: ${error.message}`)))
        .end(body === undefined ? undefined : JSON.stringify(body));
    });
  }
}
