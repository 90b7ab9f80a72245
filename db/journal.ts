import type { RepoPath } from '../core/paths';
import { json, run, sql, type Db } from './sql';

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

export interface OutboxEvent {
  /** Derived from what happened, so that a receiver can drop a second delivery. */
  id: string;
  type: string;
  data: object;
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
