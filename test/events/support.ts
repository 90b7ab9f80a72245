import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, get, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { Client, Connection } from '@temporalio/client';
import { Webhook } from 'standardwebhooks';
import { until, type TestServer } from '../support';

/** A dead worker's shift passes to the next sooner than it would by default. */
export const QUICK_TAKEOVER = { steps: { long: { heartbeatTimeout: '2500ms' } } };

/** A webhook receiver that checks each signature with the reference library. */
export class Receiver {
  readonly secret = `whsec_${randomBytes(24).toString('base64')}`;
  /** The events that it answered with success. */
  readonly taken = [];
  readonly requests: string[] = [];
  answer: number | 'never' | ((event) => number) = 204;
  answerHeaders = {};
  /** Each request as it came, with the time. */
  readonly deliveries = [];
  port = 0;
  private readonly server = createServer(async (request, response) => {
    this.requests.push(request.url);
    const body = await text(request);
    this.deliveries.push({ body, headers: request.headers, at: Date.now() });
    const event = new Webhook(this.secret).verify(body, request.headers as Record<string, string>);
    if (this.answer === 'never') return;
    const status = typeof this.answer === 'function' ? this.answer(event) : this.answer;
    if (status < 300) this.taken.push({ ...(event as object), headerId: request.headers['webhook-id'] });
    response.writeHead(status, { Location: '/moved', ...this.answerHeaders }).end();
  });

  async up() {
    await once(this.server.listen(this.port, '127.0.0.1'), 'listening');
    this.port = (this.server.address() as AddressInfo).port;
  }

  async down() {
    const closed = new Promise((resolve) => this.server.close(resolve));
    this.server.closeAllConnections();
    await closed;
  }

  at(path: string) {
    return this.taken.filter(({ data }) => data.path === path);
  }
}

/** One connection to the event stream. */
export class Stream {
  text = '';
  closed = false;

  constructor(readonly response: IncomingMessage) {
    response.setEncoding('utf8').on('data', (chunk) => (this.text += chunk));
    response.on('error', () => {}).on('close', () => (this.closed = true));
  }

  static async open(server: TestServer, query = '', headers = {}) {
    const options = { agent: false, headers: { Authorization: `Bearer ${server.secret()}`, ...headers } };
    const [response] = await once(get(`${server.url}/api/v1/events${query}`, options), 'response');
    return new Stream(response);
  }

  get events() {
    return [...this.text.matchAll(/^data: (.*)\n\n/gm)].map(([, json]) => JSON.parse(json));
  }

  async first(count: number) {
    await until(() => this.events.length >= count);
    this.response.destroy();
    return this.events;
  }
}

/** Adds events as a landing would, with `n` counting from 1. */
export function emit(server: TestServer, path: string, count = 1, type = 'repo.push', padding = 0) {
  return server.sql(
    `INSERT INTO outbox (event_id, type, data)
     SELECT md5(random()::text), $1, jsonb_build_object('path', $2::text, 'n', n, 'padding', repeat('x', $4))
     FROM generate_series(1, $3) n`,
    [type, path, count, padding],
  );
}

export async function drained(server: TestServer) {
  const query = 'SELECT numbered FROM event_marks WHERE handled = numbered AND NOT EXISTS (SELECT FROM outbox)';
  return Number((await until(async () => (await server.sql(query))[0])).numbered);
}

export async function withTemporal<T>(work: (client: Client) => Promise<T>) {
  const connection = await Connection.connect({ address: process.env.TEST_TEMPORAL_ADDRESS });
  return work(new Client({ connection })).finally(() => connection.close());
}

export const counting = (count: number, from = 1) => Array.from({ length: count }, (_, index) => from + index);
