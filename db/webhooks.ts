import { maybe, run, sql, type Db } from './sql';

export interface WebhookState {
  /** The last event that was delivered, or that the receiver did not want. */
  position: number;
  /** Events after the position, wanted or not. */
  behind: number;
  /** Events that expired before their turn. */
  missed: number;
  /** Tries that have failed since the position last moved. */
  failures: number;
  lastError: string | null;
  lastErrorAt: Date | null;
}

export interface Progress {
  from: number;
  to: number;
  missed: number;
  /** Why the event after `to` was not delivered. */
  error?: string;
}

/** A new receiver gets the events from now on. A known one keeps its position. */
export async function registerWebhooks(db: Db, names: string[]): Promise<void> {
  await run(
    db,
    sql`INSERT INTO webhooks (name, position) SELECT name, numbered FROM unnest(${names}::text[]) name, event_marks
        ORDER BY name ON CONFLICT DO NOTHING`,
  );
}

export function findWebhook(db: Db, name: string): Promise<WebhookState | undefined> {
  return maybe(
    db,
    sql`SELECT position, numbered - position AS behind, missed, failures, last_error, last_error_at
        FROM webhooks, event_marks WHERE name = ${name}`,
  );
}

/** Gives the failures in a row. It changes nothing, and gives 0, if someone else has moved the position. */
export async function saveProgress(db: Db, name: string, { from, to, missed, error }: Progress): Promise<number> {
  const saved = await maybe<{ failures: number }>(
    db,
    sql`UPDATE webhooks
        SET position = ${to}, missed = missed + ${missed},
            failures = CASE WHEN position = ${to} THEN failures ELSE 0 END + (${error}::text IS NOT NULL)::integer,
            last_error = coalesce(${error}, last_error),
            last_error_at = CASE WHEN ${error}::text IS NULL THEN last_error_at ELSE now() END
        WHERE name = ${name} AND position = ${from} RETURNING failures`,
  );
  return saved?.failures ?? 0;
}

export async function setPosition(db: Db, name: string, position: number): Promise<void> {
  await run(db, sql`UPDATE webhooks SET position = ${position}, failures = 0 WHERE name = ${name}`);
}
