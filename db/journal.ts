import type { OutboxEvent } from '../core/events';
import type { RepoPath } from '../core/paths';
import { all, json, run, sql, type Db } from './sql';

/** The actor when nobody asked: recovery and upkeep. No token can have this name. */
export const SERVER_ACTOR = '(trunkline)';

export interface AuditEntry {
  actor: string;
  /** `noun.verb`, such as `queue.paused`. */
  action: string;
  path?: RepoPath;
  operationId?: string;
  detail?: object;
}

export async function appendAudit(db: Db, entries: AuditEntry[]): Promise<void> {
  if (entries.length === 0) return;
  await run(
    db,
    sql`INSERT INTO audit_log (actor, action, path, operation_id, detail)
        SELECT * FROM jsonb_to_recordset(${json(entries)})
          AS given (actor text, action text, path text, "operationId" text, detail jsonb)`,
  );
}

export async function appendEvents(db: Db, events: OutboxEvent[]): Promise<void> {
  if (events.length === 0) return;
  await run(
    db,
    sql`INSERT INTO outbox (event_id, type, data)
        SELECT * FROM jsonb_to_recordset(${json(events)}) AS given (id text, type text, data jsonb)`,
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
