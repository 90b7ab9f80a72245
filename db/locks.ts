import type { ClientBase, Pool } from 'pg';
import { withConnection } from './pool';
import { maybe, one, run, sql, type Db, type Tx } from './sql';

// Lock order: a pack's turn, GC lock, write lock, control row, queue rows, proposals.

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

export interface LockHolder {
  /** Its backend in PostgreSQL. */
  pid: number;
  /** The client, as it names itself. */
  process: string;
  /** The age of its transaction. */
  heldSeconds: number;
}

/** Who has the write lock now. */
export function findLockHolder(db: Db): Promise<LockHolder | undefined> {
  return maybe(
    db,
    sql`SELECT pid, application_name AS process,
               coalesce(extract(epoch FROM clock_timestamp() - xact_start), 0)::float8 AS held_seconds
        FROM pg_locks JOIN pg_stat_activity USING (pid)
        WHERE locktype = 'advisory' AND granted AND datname = current_database()
          AND classid = ${LOCK_SPACE} AND objid = ${WRITE_LOCK} AND objsubid = 2`,
  );
}

/** Ends the holder's backend, unless it has gone on to another transaction. All that it had written is undone. */
export async function endLockHolder(db: Db, { pid, heldSeconds }: LockHolder): Promise<boolean> {
  const query = sql`SELECT pg_terminate_backend(pid) FROM pg_stat_activity
                    WHERE pid = ${pid} AND xact_start <= clock_timestamp() - make_interval(secs => ${heldSeconds})`;
  return (await run(db, query)) > 0;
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
