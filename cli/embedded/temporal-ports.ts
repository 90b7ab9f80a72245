import { once } from 'node:events';
import { readFile, writeFile } from 'node:fs/promises';
import { type AddressInfo, createServer, type Server } from 'node:net';
import { z } from 'zod';
import { UserError } from '../../core/user-error';

export const LOOPBACK = '127.0.0.1';

const savedPorts = z.object({ port: z.int(), uiPort: z.int() });
export type Ports = z.infer<typeof savedPorts>;

/** Each port is the one asked for, else the last start's if it is still free, else any free one. */
export async function choosePorts(file: string, asked: Partial<Ports>): Promise<Ports> {
  const last = await readFile(file, 'utf8')
    .then((text) => savedPorts.parse(JSON.parse(text)))
    .catch(() => undefined);
  // Each stays bound until both are chosen, so that they differ.
  const held: Server[] = [];
  const hold = async (port: number): Promise<number> => {
    const server = createServer((socket) => socket.destroy()).listen(port, LOOPBACK);
    await once(server, 'listening');
    held.push(server);
    return (server.address() as AddressInfo).port;
  };
  const choose = (key: keyof Ports, purpose: string): Promise<number> =>
    hold(asked[key] || last?.[key] || 0).catch((error: Error) => {
      if (!asked[key]) return hold(0);
      throw new UserError(`Cannot use port ${asked[key]} for ${purpose} (${error.message}). Choose another.`);
    });

  try {
    const ports = { port: await choose('port', 'Temporal'), uiPort: await choose('uiPort', "Temporal's UI") };
    await writeFile(file, `${JSON.stringify(ports)}\n`);
    return ports;
  } finally {
    await Promise.all(held.map((server) => once(server.close(), 'close')));
  }
}
