// A purge reads the rows and searches them itself. Its text is never sent to PostgreSQL, which might log it.
import { escapeIdentifier, type ClientBase } from 'pg';
import type { Oid } from '../core/oid';
import type { RepoPath } from '../core/paths';
import type { ByteString } from '../core/text';
import { GC_LOCK, LOCK_SPACE, WRITE_LOCK } from './locks';
import type { Operation } from './operations';
import { transactionOn } from './pool';
import { all, json, run, sql, type Db, type Tx } from './sql';
import { excludeWriters } from './storage';

const ROWS_PER_PAGE = 1000;

/** Like `excludeWriters`, until `admitWriters` or the end of the connection, so it spans more than one transaction. */
export function keepWritersOut(db: ClientBase, waitMs: number): Promise<void> {
  return transactionOn(db, async (tx) => {
    await excludeWriters(tx, waitMs);
    await run(
      tx,
      sql`SELECT pg_advisory_lock(${LOCK_SPACE}, ${GC_LOCK}), pg_advisory_lock(${LOCK_SPACE}, ${WRITE_LOCK})`,
    );
  });
}

export async function admitWriters(db: ClientBase): Promise<void> {
  await run(
    db,
    sql`SELECT pg_advisory_unlock(${LOCK_SPACE}, ${WRITE_LOCK}), pg_advisory_unlock(${LOCK_SPACE}, ${GC_LOCK})`,
  );
}

export interface Table {
  name: string;
  /** Those that can hold text or ids. */
  columns: string[];
  /** Those of them by which rows are found or told apart, such as paths, names and states. */
  keys: string[];
}

/** Asks the catalogue, so that a table which is added later is not forgotten. */
export function listTables(db: Db): Promise<Table[]> {
  return all(
    db,
    sql`SELECT relname::text AS name, array_agg(attname::text) AS columns,
               coalesce(array_agg(attname::text) FILTER (WHERE atttypid = 'text'::regtype AND (
                 EXISTS (SELECT FROM pg_index WHERE indrelid = attrelid AND attnum = ANY (indkey))
                 OR EXISTS (SELECT FROM pg_constraint WHERE conrelid = attrelid AND contype = 'c' AND attnum = ANY (conkey))
               )), '{}') AS keys
        FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
        WHERE relkind = 'r' AND relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = 'views'::regclass)
          AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
          AND atttypid IN ('text'::regtype, 'text[]'::regtype, 'jsonb'::regtype)
        GROUP BY relname ORDER BY relname`,
  );
}

async function* pagesOf<Row>(tx: Tx, query: string, rows = ROWS_PER_PAGE): AsyncGenerator<Row[]> {
  await tx.query(`DECLARE pages NO SCROLL CURSOR FOR ${query}`);
  for (let page; (page = await all<Row>(tx, { text: `FETCH ${rows} FROM pages` })).length > 0;) yield page;
  await tx.query('CLOSE pages');
}

/** `place` is where the row lies, and changes whenever the row does. `fields` is a JSON object. */
export function pagesOfRows(tx: Tx, { name, columns }: Table): AsyncGenerator<{ place: string; fields: string }[]> {
  const pairs = columns.map((column) => `t.${escapeIdentifier(column)}`).join(', ');
  const fields = `(SELECT to_jsonb(picked)::text FROM (SELECT ${pairs}) picked)`;
  return pagesOf(tx, `SELECT ctid::text AS place, ${fields} AS fields FROM ${escapeIdentifier(name)} t`);
}

export interface RowEdit {
  place: string;
  changed: Record<string, unknown>;
}

/** Gives how many it changed. It passes over a row that someone else has changed since it was read. */
export function editRows(tx: Tx, table: string, edits: RowEdit[]): Promise<number> {
  const columns = [...new Set(edits.flatMap(({ changed }) => Object.keys(changed)))].map(escapeIdentifier).join(', ');
  return run(tx, {
    text: `UPDATE ${escapeIdentifier(table)} t SET (${columns}) = (SELECT ${columns} FROM jsonb_populate_record(t, given.changed))
           FROM jsonb_to_recordset($1) AS given (place tid, changed jsonb) WHERE t.ctid = ANY ($2::tid[]) AND t.ctid = given.place`,
    values: [json(edits), edits.map(({ place }) => place)],
  });
}

/** Nothing else may change the audit log, and no other transaction ever sees its trigger off. */
export async function withAuditLogOpen<T>(tx: Tx, work: () => Promise<T>): Promise<T> {
  await tx.query('ALTER TABLE audit_log DISABLE TRIGGER append_only');
  const result = await work();
  await tx.query('ALTER TABLE audit_log ENABLE ALWAYS TRIGGER append_only');
  return result;
}

export interface LogPiece {
  runId: number;
  upto: number;
  bytes: Buffer;
}

export function pagesOfLogs(tx: Tx): AsyncGenerator<LogPiece[]> {
  return pagesOf(tx, 'SELECT run_id, upto, bytes FROM run_logs ORDER BY run_id, upto', 50);
}

export async function saveLogPiece(tx: Tx, { runId, upto, bytes }: LogPiece): Promise<void> {
  await run(tx, sql`UPDATE run_logs SET bytes = ${bytes} WHERE run_id = ${runId} AND upto = ${upto}`);
}

export interface AnyRef {
  path: RepoPath;
  /** `tombstone` stands for one. */
  ref: ByteString;
  id: Oid;
}

export function listEveryRef(db: Db): Promise<AnyRef[]> {
  return all(
    db,
    sql`SELECT path, 'refs/heads/main' AS ref, commit AS id FROM views
        UNION ALL SELECT path, 'tombstone', commit FROM tombstones
        UNION ALL SELECT path, name, id FROM refs WHERE NOT starts_with(name, 'refs/proposals/') ORDER BY path, ref`,
  );
}

export function listActiveHeads(db: Db): Promise<{ id: number; head: Oid }[]> {
  return all(db, sql`SELECT id, head FROM proposals WHERE stage = 'active' ORDER BY id`);
}

/** Those at work, each with its open row in the queue, if it has one. */
export function lockOperationsAtWork(tx: Tx): Promise<(Operation & { rowId: number | null })[]> {
  return all(
    tx,
    sql`SELECT op.id AS operation_id, op.*, (SELECT id FROM queue WHERE operation_id = op.id AND outcome IS NULL) AS row_id
        FROM operations op WHERE state = 'prepared' ORDER BY seq FOR UPDATE`,
  );
}

/** Brings along all that is worked out from objects. The map is in `purged_objects`, and no row has taken it yet. */
export async function resetDerived(tx: Tx, hasRenamed: boolean): Promise<void> {
  await run(tx, sql`SELECT FROM files_mark FOR UPDATE`);
  if (hasRenamed) await tx.query('DELETE FROM files; UPDATE files_mark SET commit = NULL, tree = DEFAULT');
  await tx.query(
    `UPDATE files SET blob = decode(new_id, 'hex') FROM purged_objects WHERE type = 'blob' AND blob = decode(id, 'hex');
     UPDATE proposals SET candidates = '[]', revision = revision + 1, updated_at = now() WHERE stage = 'active' AND EXISTS (
       SELECT FROM purged_objects WHERE id = ANY (head || ARRAY(SELECT jsonb_array_elements(candidates)->>'commit'))
     );
     DELETE FROM studies;
     DELETE FROM train_news;
     SELECT note_train_news()`,
  );
}
