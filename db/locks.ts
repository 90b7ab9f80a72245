import type { ClientBase, Pool } from 'pg';
import { withConnection } from './pool';
import { one, run, sql, type Tx } from './sql';

// Lock order: GC lock, write lock, control row, queue rows, proposals.

/** The first half of each advisory lock's key: "trnk". */
export const LOCK_SPACE = 0x74726e6b;
export const WRITE_LOCK = 1;
export const GC_LOCK = 2;

/** For correctness: whatever writes a view, or a fact that a landing reads, holds this until it commits. */
export async function takeWriteLock(tx: Tx): Promise<void> {
  await run(tx, sql`SELECT pg_advisory_xact_lock(${LOCK_SPACE}, ${WRITE_LOCK})`);
}

export async function tryWriteLock(tx: Tx): Promise<boolean> {
  const query = sql`SELECT pg_try_advisory_xact_lock(${LOCK_SPACE}, ${WRITE_LOCK}) AS taken`;
  return (await one<{ taken: boolean }>(tx, query)).taken;
}

/**
 * Keeps GC from deleting anything until `work` ends. `work` stores objects, then records on `db` whatever keeps them
 * alive. `db` is outside any transaction, since storing a pack can outlast the timeout on idle ones.
 */
export function holdingOffGc<T>(pool: Pool, work: (db: ClientBase) => Promise<T>): Promise<T> {
  return withConnection(pool, async (db) => {
    await run(db, sql`SELECT pg_advisory_lock_shared(${LOCK_SPACE}, ${GC_LOCK})`);
    const result = await work(db);
    // Not awaited: the pipeline runs it before the connection's next query, and a broken connection holds no lock.
    run(db, sql`SELECT pg_advisory_unlock_shared(${LOCK_SPACE}, ${GC_LOCK})`).catch(() => undefined);
    return result;
  });
}
