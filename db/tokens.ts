import type { Requester } from '../core/access';
import { all, json, maybe, run, sql, type Db } from './sql';

/** Leaves out those that are revoked or expired. */
export function findValidTokens(db: Db, names: string[]): Promise<Requester[]> {
  return all(
    db,
    sql`SELECT name, kind, paths, roles FROM tokens
        WHERE name = ANY (${names}) AND revoked_at IS NULL AND coalesce(expires_at > clock_timestamp(), true)`,
  );
}

export function findTokenByHash(db: Db, secretHash: Buffer): Promise<Requester | undefined> {
  return maybe(
    db,
    sql`SELECT name, kind, paths, roles FROM tokens
        WHERE secret_hash = ${secretHash} AND revoked_at IS NULL AND coalesce(expires_at > clock_timestamp(), true)`,
  );
}

/** Which of these names belong to tokens that were made at run time. */
export async function findMintedNames(db: Db, names: string[]): Promise<string[]> {
  const query = sql`SELECT name FROM tokens WHERE name = ANY (${names}) AND secret_hash IS NOT NULL`;
  return (await all<{ name: string }>(db, query)).map(({ name }) => name);
}

/** Makes the tokens that came from settings exactly these. */
export async function mirrorTokens(db: Db, tokens: Requester[]): Promise<void> {
  await run(
    db,
    sql`WITH given AS (
          SELECT * FROM jsonb_to_recordset(${json(tokens)}) AS given (name text, kind text, paths text[], roles text[])
        ), dropped AS (
          UPDATE tokens SET revoked_at = now()
          WHERE secret_hash IS NULL AND revoked_at IS NULL AND name NOT IN (SELECT name FROM given)
        )
        INSERT INTO tokens (name, kind, paths, roles) SELECT * FROM given
        ON CONFLICT (name) DO UPDATE
        SET kind = excluded.kind, paths = excluded.paths, roles = excluded.roles, revoked_at = NULL`,
  );
}
