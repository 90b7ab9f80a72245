import type { NumberedEvent } from '../core/events';
import { all, maybe, one, run, sql, type Db } from './sql';

/** The notifier's topic for newly numbered events. `number_events` sends it. */
export const EVENTS_TOPIC = 'events';

export interface EventMarks {
  numbered: number;
  handled: number;
  expired: number;
}

export function readEventMarks(db: Db): Promise<EventMarks> {
  return one(db, sql`SELECT numbered, handled, expired FROM event_marks`);
}

export async function numberEvents(db: Db, limit: number): Promise<number> {
  return (await one<{ moved: number }>(db, sql`SELECT moved FROM number_events(${limit})`)).moved;
}

export function findEventsAfter(db: Db, after: number, limit: number): Promise<NumberedEvent[]> {
  return all(
    db,
    sql`SELECT number, id, type, created_at AS timestamp, data FROM events
        WHERE number > ${after} ORDER BY number LIMIT ${limit}`,
  );
}

/** Also removes a bounded number of the events that have outlived their retention, but never the newest. */
export async function markHandled(db: Db, number: number, retentionSeconds: number): Promise<void> {
  await run(
    db,
    sql`WITH old AS (
          SELECT coalesce((
            SELECT number FROM events WHERE numbered_at < now() - make_interval(secs => ${retentionSeconds})
            ORDER BY numbered_at DESC, number DESC LIMIT 1
          ), 0) AS last
        ), marked AS (
          UPDATE event_marks
          SET handled = greatest(handled, ${number}),
              expired = greatest(expired, least(old.last, handled, numbered - 1, expired + 10000))
          FROM old RETURNING expired
        )
        DELETE FROM events WHERE number <= (SELECT expired FROM marked)`,
  );
}

export async function outboxHasWork(db: Db): Promise<boolean> {
  return (await run(db, sql`SELECT FROM event_marks WHERE handled < numbered OR EXISTS (SELECT FROM outbox)`)) > 0;
}

/** The age of the oldest event that has no number, and of the oldest that one of these receivers has yet to take. */
export function readLag(db: Db, receivers: string[]): Promise<{ outbox: number; webhooks: number }> {
  return one(
    db,
    sql`SELECT coalesce(extract(epoch FROM clock_timestamp() - (
                 SELECT created_at FROM outbox ORDER BY id LIMIT 1
               )), 0)::float8 AS outbox,
               coalesce(extract(epoch FROM clock_timestamp() - (
                 SELECT created_at FROM events
                 WHERE number > (SELECT min(position) FROM webhooks WHERE name = ANY (${receivers})) ORDER BY number LIMIT 1
               )), 0)::float8 AS webhooks`,
  );
}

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
  /** It answered 410 Gone, and gets nothing until it is resumed. */
  stopped: boolean;
  /** What is left of the pause that it asked for with `Retry-After`. */
  retryAfterSeconds: number;
}

export interface Progress {
  from: number;
  to: number;
  missed: number;
  /** Why the event after `to` was not delivered. */
  failure?: Failure;
}

export interface Failure {
  reason: string;
  isGone?: boolean;
  retryAfterMs?: number;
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
    sql`SELECT position, numbered - position AS behind, missed, failures, last_error, last_error_at, stopped,
               greatest(extract(epoch FROM retry_at - now()), 0)::float8 AS retry_after_seconds
        FROM webhooks, event_marks WHERE name = ${name}`,
  );
}

/** Gives the failures in a row. It changes nothing, and gives 0, if someone else has moved the position. */
export async function saveProgress(db: Db, name: string, { from, to, missed, failure }: Progress): Promise<number> {
  const { reason: error, isGone = false, retryAfterMs = 0 } = failure ?? {};
  const saved = await maybe<{ failures: number }>(
    db,
    sql`UPDATE webhooks
        SET position = ${to}, missed = missed + ${missed}, stopped = stopped OR ${isGone},
            retry_at = now() + make_interval(secs => nullif(${retryAfterMs / 1000}::float8, 0)),
            failures = CASE WHEN position = ${to} THEN failures ELSE 0 END + (${error}::text IS NOT NULL)::integer,
            last_error = coalesce(${error}, last_error),
            last_error_at = CASE WHEN ${error}::text IS NULL THEN last_error_at ELSE now() END
        WHERE name = ${name} AND position = ${from} RETURNING failures`,
  );
  return saved?.failures ?? 0;
}

/** Ends a stop, or a pause that the receiver asked for. With no position, the receiver stays where it is. */
export async function setPosition(db: Db, name: string, position: number | undefined): Promise<void> {
  await run(
    db,
    sql`UPDATE webhooks SET position = coalesce(${position}, position), failures = 0, stopped = false, retry_at = NULL
        WHERE name = ${name}`,
  );
}
