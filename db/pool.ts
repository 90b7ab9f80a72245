import type { ClientBase, Pool, PoolClient } from 'pg';
import type { Tx } from './sql';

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
  return withConnection(pool, (client) => transactionOn(client, work));
}

/** For a connection that `withConnection` lent. If that holds a lock, nothing commits once the lock is lost. */
export async function transactionOn<T>(client: ClientBase, work: (tx: Tx) => Promise<T>): Promise<T> {
  const [, result] = await Promise.all([client.query('BEGIN'), work(client)]);
  // COMMIT of a failed transaction is not an error: it answers ROLLBACK.
  if ((await client.query('COMMIT')).command !== 'COMMIT') throw new Error('the transaction was rolled back');
  return result;
}
