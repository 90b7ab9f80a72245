import type { Oid } from '../core/oid';
import type { Attempt, Verdict } from '../core/operations';
import type { RepoPath } from '../core/paths';
import type { Change, RowOutcome, Ticket } from '../core/queue';
import { all, json, maybe, one, run, sql, type Db, type Tx } from './sql';

export type RowKind = 'push' | 'merge' | 'attach' | 'batch' | 'move';

export interface Row<C extends Change = Change> extends Attempt {
  id: number;
  kind: RowKind;
  path: RepoPath;
  requester: string;
  change: C;
  /** The root when the row was claimed. */
  rootCommit: Oid;
  rootTree: Oid;
  waitedSeconds: number;
}

export interface QueueControl {
  paused: boolean;
  hardStopped: boolean;
  stopReason: string | null;
}

export type Obstacle = 'late' | 'stopped' | 'paused' | 'full' | 'busy';

export interface Admission {
  attempt: Attempt;
  kind: RowKind;
  change: Change;
  /** The attempt's last row, when this one is to take over from it. */
  follows?: number;
  maxDepth: number;
  waitSeconds: number;
}

export function admitRow(
  db: Db,
  { attempt, kind, change, follows, maxDepth, waitSeconds }: Admission,
): Promise<{ rowId: number | null; verdict: Verdict | null; obstacle: Obstacle | null }> {
  return one(
    db,
    sql`SELECT * FROM admit_row(${attempt.operationId}, ${attempt.attempt}, ${kind}, ${json(change)}, ${follows},
                                ${maxDepth}, ${waitSeconds})`,
  );
}

/** It does not wait for the disk. A claim that a crash undoes is like one that was taken over, and a landing syncs both. */
export function claimRound(
  db: Db,
  askingRow: number,
  batchSize: number,
): Promise<{ rowOutcome: RowOutcome | null; runningSeconds: number | null; round: string | null }> {
  return one(
    db,
    sql`SELECT claim.* FROM set_config('synchronous_commit', 'off', true), claim_round(${askingRow}, ${batchSize}) claim`,
  );
}

export function readControl(db: Db): Promise<QueueControl> {
  return one(db, sql`SELECT paused, hard_stopped, stop_reason FROM queue_control`);
}

export function lockControl(tx: Tx): Promise<QueueControl> {
  return one(tx, sql`SELECT paused, hard_stopped, stop_reason FROM queue_control FOR UPDATE`);
}

export async function setPaused(db: Db, paused: boolean): Promise<void> {
  await run(db, sql`UPDATE queue_control SET paused = ${paused}`);
}

/** A reason stops the queue, and null starts it again. */
export async function setHardStop(db: Db, reason: string | null): Promise<void> {
  await run(db, sql`UPDATE queue_control SET hard_stopped = ${reason !== null}, stop_reason = ${reason}`);
}

export async function countActive(db: Db): Promise<number> {
  return (await one<{ count: number }>(db, sql`SELECT count(*) FROM queue WHERE outcome IS NULL`)).count;
}

/** Empty once the round has ended or been taken over. */
export function findRoundRows(db: Db, round: string): Promise<Row[]> {
  return all(
    db,
    sql`SELECT id, operation_id, attempt, kind, path, requester, change, root_commit, root_tree,
               extract(epoch FROM claimed_at - admitted_at)::float8 AS waited_seconds
        FROM queue WHERE outcome IS NULL AND round_id = ${round} ORDER BY id`,
  );
}

export function findRunningRound(db: Db): Promise<{ round: string; runningSeconds: number } | undefined> {
  return maybe(
    db,
    sql`SELECT round_id AS round, extract(epoch FROM clock_timestamp() - claimed_at)::float8 AS running_seconds
        FROM queue WHERE outcome IS NULL AND state = 'running' LIMIT 1`,
  );
}

/** The rows keep their ids, and so their places. Losing the round's id is what fences its worker. */
export async function putRoundBack(tx: Tx, round: string): Promise<void> {
  await run(
    tx,
    sql`UPDATE queue SET state = 'queued', round_id = NULL, claimed_at = NULL, root_commit = NULL, root_tree = NULL
        WHERE outcome IS NULL AND round_id = ${round}`,
  );
}

/** Gives the operations among these whose workflows are asleep. */
export async function closeRows(tx: Tx, rows: { id: number; outcome: RowOutcome }[]): Promise<string[]> {
  const closed = await all<{ operationId: string; parked: boolean }>(
    tx,
    sql`UPDATE queue
        SET outcome = given.outcome,
            state = CASE WHEN given.outcome->>'state' IN ('done', 'failed') THEN given.outcome->>'state' ELSE 'cancelled' END
        FROM jsonb_to_recordset(${json(rows)}) AS given (id bigint, outcome jsonb)
        WHERE queue.id = ANY (${rows.map(({ id }) => id)}) AND queue.id = given.id RETURNING operation_id, parked`,
  );
  return closed.filter(({ parked }) => parked).map(({ operationId }) => operationId);
}

/** The operation that is next in line, if its workflow is asleep. */
export async function findParkedHead(db: Db): Promise<string[]> {
  const head = await maybe<{ operationId: string; parked: boolean }>(
    db,
    sql`SELECT operation_id, parked FROM queue WHERE outcome IS NULL ORDER BY id LIMIT 1`,
  );
  return head?.parked ? [head.operationId] : [];
}

/** A workflow can come back after its row was deleted. That row had given the verdict, or been followed by a block. */
export async function readOutcome(db: Db, { operationId, attempt, rowId }: Ticket): Promise<RowOutcome | null> {
  const row = await maybe<{ outcome: RowOutcome | null }>(db, sql`SELECT outcome FROM queue WHERE id = ${rowId}`);
  if (row) return row.outcome;
  const query = sql`SELECT verdict FROM operations WHERE id = ${operationId} AND attempt = ${attempt}`;
  return (await one<{ verdict: Verdict | null }>(db, query)).verdict ?? { state: 'blocked' };
}

/** Deletes some of the old rows that no step goes by: their attempt has ended, or a later row of it was blocked. */
export function deleteSettledRows(db: Db, ageSeconds: number, limit: number): Promise<number> {
  return run(
    db,
    sql`DELETE FROM queue WHERE id = ANY (ARRAY(
          SELECT id FROM queue settled
          WHERE outcome IS NOT NULL AND admitted_at < now() - make_interval(secs => ${ageSeconds}) AND (
            EXISTS (SELECT FROM operations WHERE id = operation_id AND attempt = settled.attempt AND verdict IS NOT NULL)
            OR EXISTS (SELECT FROM queue WHERE operation_id = settled.operation_id AND attempt = settled.attempt
                                           AND id > settled.id AND outcome->>'state' = 'blocked'))
          ORDER BY id LIMIT ${limit}))`,
  );
}

/** Asks for a signal. It waits for a round that is closing this row, so the round or the caller sees the other. */
export async function parkRow(db: Db, rowId: number): Promise<void> {
  await run(db, sql`UPDATE queue SET parked = true WHERE id = ${rowId} AND outcome IS NULL AND NOT parked`);
}

export interface Place {
  rowId: number;
  state: 'queued' | 'running';
  /** From 1. */
  position: number;
  isLate: boolean;
}

export function findPlace(db: Db, { operationId, attempt }: Attempt): Promise<Place | undefined> {
  return maybe(
    db,
    sql`SELECT id AS row_id, state, deadline <= clock_timestamp() AS is_late,
               (SELECT count(*) FROM queue ahead WHERE ahead.outcome IS NULL AND ahead.id <= queue.id) AS position
        FROM queue WHERE outcome IS NULL AND operation_id = ${operationId} AND attempt = ${attempt}`,
  );
}

export interface ActiveRow {
  id: number;
  operationId: string;
  kind: RowKind;
  state: 'queued' | 'running';
  path: RepoPath;
  requester: string;
  waitedSeconds: number;
}

/** In the order in which they will land. */
export function findActiveRows(db: Db): Promise<ActiveRow[]> {
  return all(
    db,
    sql`SELECT id, operation_id, kind, state, path, requester,
               extract(epoch FROM clock_timestamp() - admitted_at)::float8 AS waited_seconds
        FROM queue WHERE outcome IS NULL ORDER BY id`,
  );
}
