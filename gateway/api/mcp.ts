import { createServer, request as httpRequest } from 'node:http';
import { duplexPair, Readable } from 'node:stream';
import type { Context, Middleware } from 'koa';
import type { Send } from '../../client';
import type { MCP_API } from '../../core/api/mcp';
import { endKeptTurns } from '../../runtime/caller';
import { VERSION } from '../../runtime/files';
import { API_PREFIX, type Handlers } from './router';

/** Sends requests to this same gateway, through memory and with the caller's own credentials. */
function sendInward(ctx: Context, hungUp: AbortSignal): Send {
  const handle = ctx.app.callback();
  const server = createServer((request, response) => void handle(request, response));
  const own = { Host: ctx.get('Host'), Authorization: ctx.get('Authorization') };
  return (url, { method, headers, body }) =>
    new Promise((resolve, reject) => {
      const [near, far] = duplexPair();
      near.once('close', () => far.destroy());
      far.once('close', () => near.push(null));
      // The outer request's connection has the timeout.
      server.emit('connection', Object.assign(far, { setTimeout: () => far }));
      const options = { method, headers: { ...headers, ...own }, signal: hungUp, createConnection: () => near };
      const request = httpRequest(url, options).on('error', reject);
      request.on('response', (response) => {
        const get = (name: string): string | null => response.headers[name.toLowerCase()]?.toString() ?? null;
        resolve({ status: response.statusCode ?? 0, headers: { get }, body: response });
      });
      request.end(body);
    });
}

export const mcpHandlers: Handlers<typeof MCP_API> = {
  async 'POST /mcp'({ ctx, requester, body, signal }) {
    // Loaded at the first use, so that a server with no such client starts no slower.
    const { httpHandler } = await import('../../mcp/index.js');
    // A tool's requests take turns of their own, and must not wait for the one that this body holds.
    endKeptTurns();
    const client = { url: 'http://localhost', send: sendInward(ctx, signal), retries: 0 };
    const headers = Object.entries(ctx.headers).map(([name, value]): [string, string] => [name, String(value)]);
    const request = new Request(`${client.url}${ctx.path}`, { method: 'POST', headers, signal });
    const response = await httpHandler(client, requester, VERSION).fetch(request, { parsedBody: body });
    ctx.body = response.body ? Readable.fromWeb(response.body) : '';
    ctx.status = response.status;
    ctx.set(Object.fromEntries(response.headers));
  },
};

/** The protocol's way to say that there is no stream to listen to, and no session to end. */
export const refuseMcpSessions: Middleware = (ctx, next) => {
  if (ctx.path !== `${API_PREFIX}/mcp` || ctx.method === 'POST') return next();
  ctx.status = 405;
  ctx.set('Allow', 'POST');
};
