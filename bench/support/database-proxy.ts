import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import { Client } from 'pg';

/** Stands on loopback before an embedded PostgreSQL, and can stop passing bytes without closing anything. */
export class DatabaseProxy {
  private readonly server = createServer({ allowHalfOpen: true, noDelay: true }, (client) => this.join(client));
  private readonly sockets = new Set<Socket>();
  /** Their bytes, and even their ends, never arrive. */
  private readonly abandoned = new WeakSet<Socket>();
  /** What waits to be passed on, while it is silent. */
  private held?: (() => void)[];
  private target = '';

  /** Gives the URL that reaches the same database through the proxy. */
  async start(databaseUrl: string): Promise<string> {
    const { host, port, user, database } = new Client(databaseUrl);
    this.target = `${host}/.s.PGSQL.${port}`;
    await once(this.server.listen(0, '127.0.0.1'), 'listening');
    return `postgres://${user}@127.0.0.1:${(this.server.address() as AddressInfo).port}/${database}?sslmode=disable`;
  }

  silence(): void {
    this.held ??= [];
  }

  /** Ends the silence as a network that heals does: all that was sent meanwhile arrives. */
  resume(): void {
    const { held = [] } = this;
    this.held = undefined;
    for (const pass of held) pass();
  }

  /** New connections work, and the ones that exist stay open and dead at both ends. */
  abandon(): void {
    for (const socket of this.sockets) this.abandoned.add(socket);
    this.held = undefined;
  }

  async stop(): Promise<void> {
    for (const socket of this.sockets) socket.destroy();
    await once(this.server.close(), 'close');
  }

  private join(client: Socket): void {
    const backend = connect({ path: this.target, allowHalfOpen: true });
    this.forward(client, backend);
    this.forward(backend, client);
  }

  private forward(from: Socket, to: Socket): void {
    const pass = (action: () => unknown): void => {
      if (this.abandoned.has(from)) return;
      if (this.held) this.held.push(action);
      else action();
    };
    this.sockets.add(from);
    from.on('data', (bytes) => pass(() => to.write(bytes)));
    from.on('end', () => pass(() => to.end()));
    from.on('error', () => pass(() => to.destroy()));
    from.on('close', () => this.sockets.delete(from));
  }
}
