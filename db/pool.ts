import { join } from 'node:path';
import { Client, Pool, TypeOverrides, types, type ClientConfig, type PoolClient } from 'pg';
import { UserError } from '../core/user-error';
import { messageOf, PACKAGE_ROOT } from '../runtime/files';
import type { Logger } from '../runtime/log';
import type { Settings } from '../runtime/settings';
import { one, sql, type Tx } from './sql';

const CONNECT_TIMEOUT_MS = 30_000;
const PULSE_MS = 500;

export function connectionConfig(url: string, settings: Settings): ClientConfig {
  const session = {
    default_transaction_isolation: 'read\\ committed',
    // With these, neither a frozen process nor a vanished host can keep the write lock.
    idle_in_transaction_session_timeout: Math.ceil(settings.database.idleTransactionSeconds * 1000),
    tcp_keepalives_idle: 10,
    tcp_keepalives_interval: 5,
    tcp_keepalives_count: 3,
    // A plan prepared while a table was small must not go on scanning it as it grows. Plain index scans, unlike
    // bitmap ones, also mark the dead entries that settled rows leave in the queue's partial indexes.
    enable_seqscan: 'off',
    enable_bitmapscan: 'off',
    jit: 'off',
  };
  const parsers = new TypeOverrides();
  parsers.setTypeParser(types.builtins.INT8, Number);
  return {
    connectionString: url,
    application_name: `trunkline ${process.pid}`,
    options: Object.entries(session)
      .map(([key, value]) => `-c ${key}=${value}`)
      .join(' '),
    types: parsers,
    pipeline: true,
    keepAlive: true,
    keepAliveInitialDelayMillis: 10_000,
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
  };
}

export function openPool(config: ClientConfig, max: number, log: Logger): Pool {
  const pool = new Pool({ ...config, max, idleTimeoutMillis: 300_000 });
  pool.on('error', (error) => log.debug({ err: error }, 'an idle database connection ended'));
  // A connection that breaks while it is lent out fails its next query, which is where that is handled.
  pool.on('connect', (client) => client.on('error', () => undefined));
  return pool;
}

/** Several processes may start at once: each waits for the one that is migrating. */
export async function migrate(url: string, log: Logger): Promise<void> {
  let dbClient: Client;
  try {
    dbClient = new Client({ connectionString: url, connectionTimeoutMillis: CONNECT_TIMEOUT_MS });
    await dbClient.connect();
  } catch (error) {
    throw new UserError(`Cannot reach PostgreSQL (DATABASE_URL): ${messageOf(error) || 'connection refused'}`);
  }
  try {
    const { runner } = await import('node-pg-migrate');
    await runner({
      dbClient,
      dir: join(PACKAGE_ROOT, 'db/migrations'),
      direction: 'up',
      migrationsTable: 'migrations',
      advisoryLockMode: 'wait',
      singleTransaction: true,
      log: (message) => log.debug(message),
    });
  } finally {
    await dbClient.end();
  }
}

/** A connection that saw a fault is closed, not reused: that also ends its transaction and frees its locks. */
export async function withConnection<T>(pool: Pool, work: (client: PoolClient) => Promise<T>): Promise<T> {
  const client = await pool.connect();
  try {
    const result = await work(client);
    client.release();
    return result;
  } catch (error) {
    client.release(true);
    throw error;
  }
}

export function transaction<T>(pool: Pool, work: (tx: Tx) => Promise<T>): Promise<T> {
  return withConnection(pool, async (client) => {
    const [, result] = await withPulse(client, () => Promise.all([client.query('BEGIN'), work(client)]));
    // COMMIT of a failed transaction is not an error: it answers ROLLBACK.
    if ((await client.query('COMMIT')).command !== 'COMMIT') throw new Error('the transaction was rolled back');
    return result;
  });
}

/** PostgreSQL ends a transaction that falls silent. That is meant for a frozen process, and not for slow work. */
async function withPulse<T>(client: PoolClient, work: () => Promise<T>): Promise<T> {
  let answered = true;
  const pulse = setInterval(() => {
    if (!answered) return;
    answered = false;
    // A broken connection fails the work's own next query.
    client.query('SELECT').then(
      () => (answered = true),
      () => undefined,
    );
  }, PULSE_MS);
  try {
    return await work();
  } finally {
    clearInterval(pulse);
  }
}

/** Connects, asks and leaves, changing nothing. */
export async function serverVersion(url: string, timeoutMs: number): Promise<string> {
  const client = new Client({ connectionString: url, connectionTimeoutMillis: timeoutMs });
  await client.connect();
  try {
    return (await one<{ serverVersion: string }>(client, sql`SHOW server_version`)).serverVersion;
  } finally {
    await client.end();
  }
}
