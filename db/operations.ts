import type { Oid } from '../core/oid';
import type { Attempt, OPERATION_STATES, OperationKind, Verdict } from '../core/operations';
import type { RepoPath } from '../core/paths';
import { isLimited, prefixesOf, type Reader } from '../core/scopes';
import { SHOWN_KINDS } from '../core/veil';
import { all, json, maybe, one, run, sql, type Db, type Tx } from './sql';

export interface NewOperation<Request = unknown> {
  operationId: string;
  kind: OperationKind;
  path: RepoPath;
  requester: string;
  fingerprint: string;
  /** All that its steps need. Never a secret. */
  request: Request;
  /** GC keeps this commit while the operation is unfinished, and for good once it is done. */
  pushedCommit?: Oid | null;
}

/** One attempt. It stays `prepared` while its row is in the queue. */
export interface Operation<Request = unknown> extends NewOperation<Request>, Attempt {
  state: 'prepared' | 'blocked' | Verdict['state'];
  verdict: Verdict | null;
  /** By the database's clock. */
  isLate: boolean;
  createdAt: Date;
  finishedAt: Date | null;
}

/** Undefined if this attempt exists, or an earlier one is unfinished. */
export function insertAttempt<Request>(
  db: Db,
  operation: NewOperation<Request>,
  attempt: number,
  waitSeconds: number,
): Promise<Operation<Request> | undefined> {
  const { operationId, kind, path, requester, fingerprint, request, pushedCommit } = operation;
  return maybe(
    db,
    sql`INSERT INTO operations (id, attempt, kind, path, requester, fingerprint, request, pushed_commit, deadline)
        VALUES (${operationId}, ${attempt}, ${kind}, ${path}, ${requester}, ${fingerprint}, ${json(request)},
                ${pushedCommit}, clock_timestamp() + make_interval(secs => ${waitSeconds}))
        ON CONFLICT DO NOTHING RETURNING id AS operation_id, *, false AS is_late`,
  );
}

export function readAttempt<Request>(db: Db, { operationId, attempt }: Attempt): Promise<Operation<Request>> {
  return one(
    db,
    sql`SELECT id AS operation_id, *, deadline <= clock_timestamp() AS is_late
        FROM operations WHERE id = ${operationId} AND attempt = ${attempt}`,
  );
}

/** Gives the attempt's verdict, and keeps anyone else from giving it one until the transaction ends. */
export async function lockAttempt(tx: Tx, { operationId, attempt }: Attempt): Promise<Verdict | null> {
  const query = sql`SELECT verdict FROM operations WHERE id = ${operationId} AND attempt = ${attempt} FOR UPDATE`;
  return (await one<{ verdict: Verdict | null }>(tx, query)).verdict;
}

export function findLatestAttempt<Request>(db: Db, operationId: string): Promise<Operation<Request> | undefined> {
  return maybe(
    db,
    sql`SELECT id AS operation_id, *, deadline <= clock_timestamp() AS is_late
        FROM operations WHERE id = ${operationId} ORDER BY attempt DESC LIMIT 1`,
  );
}

/** In id order, from just after `after`. It leaves out those that are blocked and may go on waiting. */
export function pageOfUnfinished(db: Db, after: string, limit: number): Promise<Operation[]> {
  return all(
    db,
    sql`SELECT id AS operation_id, *, deadline <= clock_timestamp() AS is_late
        FROM operations WHERE verdict IS NULL AND id > ${after} AND (state <> 'blocked' OR deadline <= clock_timestamp())
        ORDER BY id LIMIT ${limit}`,
  );
}

/** Whether any operation is being worked on, as opposed to finished or blocked. */
export async function isAnyAtWork(db: Db): Promise<boolean> {
  return (await run(db, sql`SELECT FROM operations WHERE state = 'prepared' ORDER BY seq DESC LIMIT 1`)) > 0;
}

/** Gives each attempt its verdict, unless it has one. Gives how many it changed. */
export function saveVerdicts(db: Db, verdicts: (Attempt & { verdict: Verdict })[]): Promise<number> {
  return run(
    db,
    sql`UPDATE operations SET verdict = given.verdict, state = given.verdict->>'state', finished_at = clock_timestamp()
        FROM jsonb_to_recordset(${json(verdicts)}) AS given ("operationId" text, attempt integer, verdict jsonb)
        WHERE id = ANY (${verdicts.map(({ operationId }) => operationId)}) AND id = given."operationId"
          AND operations.attempt = given.attempt AND operations.verdict IS NULL`,
  );
}

/** A blocked attempt has no place in the queue, and waits until its new deadline. */
export async function markBlocked(db: Db, { operationId, attempt }: Attempt, lifeSeconds: number): Promise<void> {
  await run(
    db,
    sql`UPDATE operations SET state = 'blocked', deadline = created_at + make_interval(secs => ${lifeSeconds})
        WHERE id = ${operationId} AND attempt = ${attempt} AND verdict IS NULL`,
  );
}

/** Keeps what a step has found out. GC keeps every object that an unfinished attempt's request names. */
export async function addToRequest(db: Db, { operationId, attempt }: Attempt, more: object): Promise<void> {
  await run(
    db,
    sql`UPDATE operations SET request = request || ${json(more)} WHERE id = ${operationId} AND attempt = ${attempt}`,
  );
}

/** For long work that is making progress. A deadline that has passed stays passed. */
export async function extendDeadline(db: Db, { operationId, attempt }: Attempt, waitSeconds: number): Promise<void> {
  await run(
    db,
    sql`UPDATE operations SET deadline = greatest(deadline, clock_timestamp() + make_interval(secs => ${waitSeconds}))
        WHERE id = ${operationId} AND attempt = ${attempt} AND verdict IS NULL AND deadline > clock_timestamp()`,
  );
}

/** An operation's latest attempt, as people see it: while it has a row in the queue, it has that row's state. */
export interface OperationReport {
  id: string;
  seq: number;
  attempt: number;
  kind: OperationKind;
  state: (typeof OPERATION_STATES)[number];
  path: RepoPath;
  requester: string;
  pushedCommit: Oid | null;
  verdict: Verdict | null;
  createdAt: Date;
  finishedAt: Date | null;
}

export interface OperationFilter {
  reader: Reader;
  ids?: string[];
  /** At or below it. */
  path?: RepoPath;
  state?: OperationReport['state'];
  kind?: string;
  requester?: string;
  before?: number;
}

/** Newest first. */
export function pageOfOperations(db: Db, filter: OperationFilter, limit: number): Promise<OperationReport[]> {
  const { reader, ids, path, state, kind, requester, before } = filter;
  const stored = state === 'queued' || state === 'running' ? 'prepared' : state;
  return all(
    db,
    sql`SELECT op.id, seq, op.attempt, op.kind, coalesce(queue.state, op.state) AS state, op.path, op.requester,
               pushed_commit, verdict, created_at, finished_at
        FROM operations op LEFT JOIN queue ON operation_id = op.id AND queue.attempt = op.attempt AND outcome IS NULL
        WHERE NOT EXISTS (SELECT FROM operations later WHERE later.id = op.id AND later.attempt > op.attempt)
          AND (${ids}::text[] IS NULL OR op.id = ANY (${ids}))
          AND (${path}::text IS NULL OR op.path = ${path} OR starts_with(op.path, rtrim(${path}, '/') || '/'))
          AND (${state}::text IS NULL OR op.state = ${stored} AND coalesce(queue.state, op.state) = ${state})
          AND (${kind}::text IS NULL OR op.kind = ${kind})
          AND (${requester}::text IS NULL OR op.requester = ${requester})
          AND (${before}::bigint IS NULL OR seq < ${before})
          AND (${!isLimited(reader)} OR op.kind = ANY (${SHOWN_KINDS}) AND op.path || '/' ^@ ANY (${prefixesOf(reader)}::text[]))
        ORDER BY seq DESC LIMIT ${limit}`,
  );
}

/** The operations that pushed, or made, a commit whose id begins like this. */
export async function findOperationIds(db: Db, reader: Reader, commitPrefix: string): Promise<string[]> {
  const [first, last] = [commitPrefix.padEnd(40, '0'), commitPrefix.padEnd(40, 'f')];
  const found = await all<{ id: string }>(
    db,
    sql`SELECT id FROM operations WHERE pushed_commit BETWEEN ${first} AND ${last}
        UNION SELECT operation_id FROM reflog WHERE new_commit BETWEEN ${first} AND ${last} AND operation_id IS NOT NULL
          AND path || '/' ^@ ANY (${prefixesOf(reader)}::text[])`,
  );
  return found.map(({ id }) => id);
}
