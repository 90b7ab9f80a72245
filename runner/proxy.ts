import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { createServer, request, type IncomingMessage, type ServerResponse } from 'node:http';
import { BlockList, connect, isIPv6, type Server, type Socket } from 'node:net';
import { networkInterfaces } from 'node:os';
import { pipeline, type Duplex } from 'node:stream';
import { messageOf } from '../runtime/files';

/** On the run's own loopback. It is below the ports that the kernel hands out, and no usual one of a test's. */
const PORT = 31_280;
const MAX_CONNECTIONS = 256;
const URL_INSIDE = `http://127.0.0.1:${PORT}`;
const OWN_LOOPBACK = 'localhost,127.0.0.1,::1';

export const PROXY_VARIABLES = {
  http_proxy: URL_INSIDE,
  https_proxy: URL_INSIDE,
  no_proxy: OWN_LOOPBACK,
  HTTP_PROXY: URL_INSIDE,
  HTTPS_PROXY: URL_INSIDE,
  NO_PROXY: OWN_LOOPBACK,
  NODE_USE_ENV_PROXY: '1',
};

/** A program for Node to run inside the sandbox. It opens the proxy's port there, and hands the socket to the runner. */
export const OPEN_PORT_SCRIPT = `const port = net.createServer().listen(${PORT}, '127.0.0.1', () => process.send('', port, () => process.exit()))`;

/** Loopback, the addresses that lead to it, and those where clouds serve a machine's credentials. */
const LOCAL_SUBNETS = ['0.0.0.0/8', '127.0.0.0/8', '169.254.0.0/16', '::/127', 'fe80::/10', 'fd00:ec2::/32'];

const familyOf = (address: string): 'ipv4' | 'ipv6' => (isIPv6(address) ? 'ipv6' : 'ipv4');

/** False for every address of the runner's own machine. */
export function isElsewhere(address: string): boolean {
  const local = new BlockList();
  for (const [network = '', bits] of LOCAL_SUBNETS.map((subnet) => subnet.split('/'))) {
    local.addSubnet(network, Number(bits), familyOf(network));
  }
  for (const own of Object.values(networkInterfaces()).flat())
    if (own) local.addAddress(own.address, familyOf(own.address));
  return !local.check(address, familyOf(address));
}

/** Connects to the very addresses that were judged, so a name cannot answer differently the second time. */
async function dial({ hostname, port }: URL, mayReach: (address: string) => boolean): Promise<Socket> {
  const found = await lookup(hostname.replace(/^\[|\]$/g, ''), { all: true });
  const allowed = found.filter(({ address }) => mayReach(address));
  if (allowed.length === 0) throw new Error(`${hostname} is local to the runner's machine, which a run may not reach.`);
  const socket = connect({
    host: 'judged',
    port: Number(port || 80),
    autoSelectFamily: true,
    allowHalfOpen: true,
    lookup: (_name, _options, answer) => answer(null, allowed),
  });
  await once(socket, 'connect');
  return socket;
}

/** Serves HTTP proxy requests on a run's port until the function that it gives is called. */
export function serveProxy(port: Server, mayReach = isElsewhere): () => void {
  const sockets = new Set<Duplex>();
  function own<T extends Duplex>(socket: T): T {
    sockets.add(socket);
    socket.on('error', () => socket.destroy()).on('close', () => sockets.delete(socket));
    return port.listening ? socket : socket.destroy();
  }

  async function forward(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const url = new URL(incoming.url ?? '');
    const upstream = own(await dial(url, mayReach));
    const { method, headers } = incoming;
    const outgoing = request(url, { method, headers, createConnection: () => upstream });
    pipeline(incoming, outgoing, () => undefined);
    try {
      const [answer] = (await once(outgoing, 'response')) as [IncomingMessage];
      pipeline(answer, response.writeHead(answer.statusCode ?? 502, answer.headers), () => upstream.destroy());
    } catch (error) {
      upstream.destroy();
      throw error;
    }
  }

  async function tunnel({ url }: IncomingMessage, client: Duplex, head: Buffer): Promise<void> {
    const upstream = own(await dial(new URL(`http://${url}`), mayReach));
    client.write('HTTP/1.1 200 Connection established\r\n\r\n');
    upstream.write(head);
    pipeline(client, upstream, client, () => upstream.destroy());
  }

  const proxy = createServer((incoming, response) => {
    forward(incoming, response).catch((error: unknown) => response.writeHead(502).end(`${messageOf(error)}\n`));
  }).on('connect', (incoming, client, head) => {
    tunnel(incoming, client, head).catch((error: unknown) =>
      client.end(`HTTP/1.1 502 Bad Gateway\r\n\r\n${messageOf(error)}\n`),
    );
  });
  port.maxConnections = MAX_CONNECTIONS;
  port.on('connection', (socket) => proxy.emit('connection', own(socket))).on('error', () => undefined);
  return () => {
    port.close();
    for (const socket of sockets) socket.destroy();
  };
}
