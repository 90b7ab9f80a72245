import { once } from 'node:events';
import { createServer, type IncomingMessage, type RequestListener } from 'node:http';
import { isIPv6, type AddressInfo } from 'node:net';
import { UserError } from '../core/user-error';
import { hasCode, messageOf } from '../runtime/files';
import type { Settings } from '../runtime/settings';

export interface Listener {
  url: string;
  /** Requests get 503 until this is called. */
  serve(handler: RequestListener): void;
  /** Takes no more requests, and gives those under way this long to finish. */
  close(graceMs: number): Promise<void>;
}

const IDLE_SWEEP_MS = 50;

/** Hangs up on a client that has stopped sending or reading, but not on one that is waiting for the server. */
function hangUpIfClientIsSilent({ socket, complete, readableLength }: IncomingMessage, silenceMs: number): void {
  const owesBytes = !complete && readableLength === 0;
  if (owesBytes || socket.writableLength > 0) socket.destroy();
  else socket.setTimeout(silenceMs);
}

/** Takes the port before anything slow is started, so that a taken one is reported at once. */
export async function listen({ host, port, limits }: Settings): Promise<Listener> {
  let handle: RequestListener = (_request, response) =>
    response.writeHead(503, { 'Retry-After': 1 }).end('Starting.\n');
  const silenceMs = Math.ceil(limits.silenceSeconds * 1000);
  // An upload may take any time, as long as it keeps coming. Git may pause for long between two requests.
  const options = { requestTimeout: 0, headersTimeout: silenceMs, keepAliveTimeout: silenceMs, noDelay: true };
  const server = createServer(options, (request, response) => {
    response.on('timeout', () => hangUpIfClientIsSilent(request, silenceMs));
    handle(request, response);
  });
  server.setTimeout(silenceMs);
  try {
    await once(server.listen(port, host), 'listening');
  } catch (error) {
    if (hasCode(error, 'EADDRINUSE'))
      throw new UserError(`Port ${port} on ${host} is taken. Choose another with --port.`);
    throw new UserError(`Cannot listen on ${host}, port ${port} (--host, --port): ${messageOf(error)}`);
  }
  const shownHost = ['0.0.0.0', '::'].includes(host) ? '127.0.0.1' : host;
  return {
    url: `http://${isIPv6(shownHost) ? `[${shownHost}]` : shownHost}:${(server.address() as AddressInfo).port}`,
    serve: (handler) => (handle = handler),
    async close(graceMs) {
      const sweep = setInterval(() => server.closeIdleConnections(), IDLE_SWEEP_MS);
      const cutOff = setTimeout(() => server.closeAllConnections(), graceMs);
      await new Promise((resolve) => server.close(resolve));
      clearInterval(sweep);
      clearTimeout(cutOff);
    },
  };
}
