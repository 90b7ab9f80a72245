import type { Verdict } from '../core/contracts/operations';
import type { Oid } from '../core/oid';
import type { RepoPath } from '../core/paths';
import type { RowKind } from './queue';
import { all, sql, type Db } from './sql';

export const OPERATION_STATES = ['prepared', 'queued', 'running', 'blocked', 'done', 'failed', 'cancelled'] as const;

/** An operation's latest attempt, as people see it: while it has a row in the queue, it has that row's state. */
export interface OperationReport {
  id: string;
  seq: number;
  attempt: number;
  kind: string;
  state: (typeof OPERATION_STATES)[number];
  path: RepoPath;
  requester: string;
  pushedCommit: Oid | null;
  verdict: Verdict | null;
  createdAt: Date;
  finishedAt: Date | null;
}

export interface OperationFilter {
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
  const { ids, path, state, kind, requester, before } = filter;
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
        ORDER BY seq DESC LIMIT ${limit}`,
  );
}

/** The operations that pushed, or made, a commit whose id begins like this. */
export async function findOperationIds(db: Db, commitPrefix: string): Promise<string[]> {
  const [first, last] = [commitPrefix.padEnd(40, '0'), commitPrefix.padEnd(40, 'f')];
  const found = await all<{ id: string }>(
    db,
    sql`SELECT id FROM operations WHERE pushed_commit BETWEEN ${first} AND ${last}
        UNION SELECT operation_id FROM reflog WHERE new_commit BETWEEN ${first} AND ${last} AND operation_id IS NOT NULL`,
  );
  return found.map(({ id }) => id);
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

export interface AuditRecord {
  id: number;
  at: Date;
  actor: string;
  action: string;
  path: RepoPath | null;
  operationId: string | null;
  detail: Record<string, unknown> | null;
}

export interface AuditFilter {
  actor?: string;
  /** An action, or the noun that begins several. */
  action?: string;
  /** At or below it. */
  path?: RepoPath;
  operationId?: string;
  before?: number;
}

/** Newest first. */
export function pageOfAudit(db: Db, filter: AuditFilter, limit: number): Promise<AuditRecord[]> {
  const { actor, action, path, operationId, before } = filter;
  return all(
    db,
    sql`SELECT id, at, actor, action, path, operation_id, detail FROM audit_log
        WHERE (${actor}::text IS NULL OR actor = ${actor})
          AND (${action}::text IS NULL OR starts_with(action || '.', ${action} || '.'))
          AND (${path}::text IS NULL OR path = ${path} OR starts_with(path, rtrim(${path}, '/') || '/'))
          AND (${operationId}::text IS NULL OR operation_id = ${operationId})
          AND (${before}::bigint IS NULL OR id < ${before})
        ORDER BY id DESC LIMIT ${limit}`,
  );
}
