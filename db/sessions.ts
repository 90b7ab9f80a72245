import { maybe, run, sql, type Db } from './sql';

export type SessionKind = 'session' | 'link';

/** It also drops those that have expired. */
export async function insertSession(
  db: Db,
  kind: SessionKind,
  hash: Buffer,
  masked: Buffer,
  seconds: number,
): Promise<void> {
  await run(
    db,
    sql`WITH swept AS (
          DELETE FROM sessions
          WHERE secret_hash IN (SELECT secret_hash FROM sessions WHERE expires_at < now() FOR UPDATE SKIP LOCKED)
        )
        INSERT INTO sessions (secret_hash, kind, masked, expires_at)
        VALUES (${hash}, ${kind}, ${masked}, now() + make_interval(secs => ${seconds}))`,
  );
}

export function findSession(db: Db, hash: Buffer): Promise<{ masked: Buffer } | undefined> {
  return maybe(
    db,
    sql`SELECT masked FROM sessions WHERE secret_hash = ${hash} AND kind = 'session' AND expires_at > now()`,
  );
}

/** Of several callers at once, one gets it. */
export function takeSession(db: Db, kind: SessionKind, hash: Buffer): Promise<{ masked: Buffer } | undefined> {
  return maybe(
    db,
    sql`DELETE FROM sessions WHERE secret_hash = ${hash} AND kind = ${kind} AND expires_at > now() RETURNING masked`,
  );
}
