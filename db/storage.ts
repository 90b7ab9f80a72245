import type { ClientBase } from 'pg';
import { ZERO, type Oid } from '../core/oid';
import { APPLICATION_NAME } from './connection';
import { GC_LOCK, LOCK_SPACE, takeWriteLock } from './locks';
import { PING } from './silence';
import { all, maybe, one, run, sql, type Db, type Tx } from './sql';

/** Whatever removes files from the store, or copies them all, holds this. It comes before every other lock. */
const UPKEEP_LOCK = 9;
const OPERATIONS_PER_PAGE = 5000;

export async function tryUpkeepLock(db: ClientBase): Promise<boolean> {
  const query = sql`SELECT pg_try_advisory_lock(${LOCK_SPACE}, ${UPKEEP_LOCK}) AS taken`;
  return (await one<{ taken: boolean }>(db, query)).taken;
}

export async function releaseUpkeepLock(db: ClientBase): Promise<void> {
  await Promise.all([
    run(db, sql`SELECT pg_advisory_unlock(${LOCK_SPACE}, ${UPKEEP_LOCK})`),
    showUpkeep(db, APPLICATION_NAME),
  ]);
}

/** Progress is the name of the connection that holds the lock, so none can outlive its job. */
export async function showUpkeep(db: ClientBase, progress: string): Promise<void> {
  await run(db, sql`SELECT set_config('application_name', ${progress}, false)`);
}

export async function findUpkeep(db: Db): Promise<string | undefined> {
  const holder = await maybe<{ applicationName: string }>(
    db,
    sql`SELECT application_name FROM pg_locks JOIN pg_stat_activity USING (pid)
        WHERE locktype = 'advisory' AND classid = ${LOCK_SPACE} AND objid = ${UPKEEP_LOCK} AND granted
          AND datname = current_database()`,
  );
  return holder?.applicationName;
}

/** Whether someone has held GC off for this long already, as a slow upload does. */
export async function isGcHeldOff(db: Db, forMs: number): Promise<boolean> {
  const holder = await maybe(
    db,
    sql`SELECT FROM pg_locks JOIN pg_stat_activity USING (pid)
        WHERE locktype = 'advisory' AND classid = ${LOCK_SPACE} AND objid = ${GC_LOCK} AND granted
          AND datname = current_database()
          AND (query = ${PING} OR query_start < clock_timestamp() - make_interval(secs => ${forMs / 1000}))
        LIMIT 1`,
  );
  return holder !== undefined;
}

/** Until the transaction ends, nothing is stored and no ref moves. Newcomers queue behind it, so its wait is bounded. */
export async function excludeWriters(tx: Tx, waitMs: number): Promise<void> {
  await run(tx, sql`SELECT set_config('lock_timeout', ${String(waitMs)}, true)`);
  await run(tx, sql`SELECT pg_advisory_xact_lock(${LOCK_SPACE}, ${GC_LOCK})`);
  await takeWriteLock(tx);
}

/** A time such that every operation that finished before it has committed. */
export async function readHorizon(db: Db): Promise<Date> {
  const query = sql`SELECT least(now(), min(xact_start)) AS at FROM pg_stat_activity WHERE datname = current_database()`;
  return (await one<{ at: Date }>(db, query)).at;
}

export interface Roots {
  /** These must be stored, with all that they reach. */
  firm: Oid[];
  /** Work in flight names these, and nothing has checked yet that they exist. */
  claimed: Oid[];
}

/** One statement, since an id moves from a request to a ref in one transaction. Older operations are left out. */
export function readRoots(db: Db, finishedSince: Date): Promise<Roots> {
  return one(
    db,
    sql`SELECT ARRAY(
          SELECT id FROM (
            SELECT commit FROM views UNION SELECT commit FROM tombstones UNION SELECT commit FROM root_mark
            UNION SELECT id FROM refs UNION SELECT source FROM imports UNION SELECT start_root FROM branches
            UNION SELECT kept.head FROM proposals JOIN proposal_revisions kept ON proposal_id = id WHERE stage = 'active'
            UNION SELECT jsonb_array_elements(candidates)->>'commit' FROM proposals WHERE stage = 'active'
            UNION SELECT commit FROM runs WHERE finished_at IS NULL
            UNION SELECT commit FROM runs WHERE state = 'failed' OR is_halted
            UNION SELECT unnest(ARRAY[pushed_commit, verdict->>'landedCommit', verdict->>'rootCommit']) FROM operations
                  WHERE state = 'done' AND kind <> 'publication' AND finished_at >= ${finishedSince}
          ) roots (id) WHERE id <> ${ZERO}
        ) AS firm, ARRAY(
          SELECT DISTINCT (regexp_matches(work, '\\m[0-9a-f]{40}\\M', 'g'))[1] FROM (
            SELECT concat_ws(' ', pushed_commit, request) FROM operations WHERE verdict IS NULL
            UNION ALL SELECT change::text FROM queue WHERE outcome IS NULL
          ) unfinished (work)
        ) AS claimed`,
  );
}

/** The commits of every done operation, a page at a time. A publication's are kept by its proposal's refs instead. */
export async function* commitsOfDoneOperations(db: Db): AsyncGenerator<Oid[]> {
  for (let after: number | undefined = 0; after !== undefined;) {
    const page: { seq: number; ids: (Oid | null)[] }[] = await all(
      db,
      sql`SELECT seq, ARRAY[pushed_commit, verdict->>'landedCommit', verdict->>'rootCommit'] AS ids FROM operations
          WHERE seq > ${after} AND state = 'done' AND kind <> 'publication' ORDER BY seq LIMIT ${OPERATIONS_PER_PAGE}`,
    );
    yield page.flatMap(({ ids }) => ids).filter((id): id is Oid => id !== null && id !== ZERO);
    after = page.at(-1)?.seq;
  }
}

/** The tips whose history is searched when a directory is first opened. */
export async function findHistoryTips(db: Db): Promise<Oid[]> {
  const query = sql`SELECT commit FROM views WHERE path = ANY (ARRAY(SELECT path FROM imports) || '/'::text)`;
  return (await all<{ commit: Oid }>(db, query)).map(({ commit }) => commit);
}

export async function isDatabaseEmpty(db: Db): Promise<boolean> {
  return !(await maybe(db, sql`SELECT FROM pg_tables WHERE schemaname = ANY (current_schemas(false)) LIMIT 1`));
}
