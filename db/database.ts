import { setTimeout as sleep } from 'node:timers/promises';
import { Pool, type ClientBase, type ClientConfig, type PoolConfig } from 'pg';
import type { Logger } from '../runtime/log';
import type { Settings } from '../runtime/settings';
import { Connection, connectionConfig, prepareSession } from './connection';
import { SilenceWatch, type Briefly } from './silence';

/** How long a query may wait for one of a pool's connections. */
const POOL_WAIT_MS = 30_000;
const POOL_IDLE_MS = 300_000;
const CLOSE_GRACE_MS = 2000;

/** One process's connections to PostgreSQL. All are made here, so that each has our settings and none waits for ever. */
export class Database {
  readonly config: ClientConfig;
  readonly silenceMs: number;
  private readonly watch: SilenceWatch;
  private readonly pools: Pool[] = [];
  private readonly open = new Set<Connection>();

  constructor(
    url: string,
    private readonly settings: Settings['database'],
    readonly log: Logger,
  ) {
    this.silenceMs = settings.silenceSeconds * 1000;
    this.config = { ...connectionConfig(url), connectionTimeoutMillis: this.silenceMs };
    this.watch = new SilenceWatch(settings, this.briefly, log);
  }

  pool(max: number): Pool {
    const { config } = this;
    const track = (connection: Connection): void => this.track(connection);
    const options: Omit<PoolConfig, 'onConnect'> & { onConnect(client: ClientBase): Promise<void> } = {
      max,
      connectionTimeoutMillis: POOL_WAIT_MS,
      idleTimeoutMillis: POOL_IDLE_MS,
      Client: class extends Connection {
        constructor() {
          super(config);
          track(this);
        }
      },
      onConnect: (client) => this.prepare(client as Connection),
    };
    const pool = new Pool(options);
    pool.on('error', (error) => this.log.debug({ err: error }, 'an idle database connection ended'));
    this.pools.push(pool);
    return pool;
  }

  /** A connection outside any pool, which its caller ends. */
  async connect(): Promise<Connection> {
    const connection = new Connection(this.config);
    this.track(connection);
    try {
      await connection.connect();
      await this.prepare(connection);
      return connection;
    } catch (error) {
      connection.cut('it could not be prepared');
      throw error;
    }
  }

  /** Its session has none of our settings, so it changes nothing even behind a pooler that shares sessions. */
  readonly briefly: Briefly = (timeoutMs, work) => {
    const connection = new Connection(this.config);
    this.track(connection);
    return connection.within(timeoutMs, async () => {
      try {
        await connection.connect();
        return await work(connection);
      } finally {
        await connection.end();
      }
    });
  };

  /** Gives queries under way a moment, then cuts what is left. PostgreSQL undoes their transactions. */
  async close(): Promise<void> {
    const ended = Promise.all(this.pools.splice(0).map((pool) => pool.end()));
    const graceOver = new AbortController();
    await Promise.race([ended, sleep(CLOSE_GRACE_MS, undefined, { signal: graceOver.signal })]);
    graceOver.abort();
    this.watch.stop();
    for (const connection of this.open) connection.cut('this process is stopping');
  }

  private track(connection: Connection): void {
    this.open.add(connection);
    connection.once('end', () => this.open.delete(connection));
  }

  private async prepare(connection: Connection): Promise<void> {
    await connection.within(this.silenceMs, () => prepareSession(connection, this.settings.idleTransactionSeconds));
    this.watch.add(connection);
  }
}
