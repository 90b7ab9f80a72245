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

export interface TokenRecord extends Requester {
  source: 'settings' | 'minted';
  state: 'valid' | 'expired' | 'revoked';
  createdAt: Date;
  expiresAt: Date | null;
}

/** In name order, from `first` on. */
export function pageOfTokens(db: Db, first: string, limit: number): Promise<TokenRecord[]> {
  return all(
    db,
    sql`SELECT name, kind, paths, roles, created_at, expires_at,
               CASE WHEN secret_hash IS NULL THEN 'settings' ELSE 'minted' END AS source,
               CASE WHEN expires_at <= coalesce(revoked_at, clock_timestamp()) THEN 'expired'
                    WHEN revoked_at IS NOT NULL THEN 'revoked' ELSE 'valid' END AS state
        FROM tokens WHERE name >= ${first} ORDER BY name LIMIT ${limit}`,
  );
}

export async function findToken(db: Db, name: string): Promise<TokenRecord | undefined> {
  return (await pageOfTokens(db, name, 1)).find((token) => token.name === name);
}

/** False if the name was ever used. Rows are never deleted, so a name in the audit log means one holder. */
export async function insertToken(db: Db, token: Requester, secretHash: Buffer, ttlSeconds: number): Promise<boolean> {
  const inserted = await run(
    db,
    sql`INSERT INTO tokens (name, kind, paths, roles, secret_hash, expires_at)
        VALUES (${token.name}, ${token.kind}, ${token.paths}, ${token.roles}, ${secretHash},
                clock_timestamp() + make_interval(secs => ${ttlSeconds}))
        ON CONFLICT (name) DO NOTHING`,
  );
  return inserted === 1;
}

/** False if it was revoked already. */
export async function markRevoked(db: Db, name: string): Promise<boolean> {
  return (await run(db, sql`UPDATE tokens SET revoked_at = now() WHERE name = ${name} AND revoked_at IS NULL`)) === 1;
}

/** Gives each token that has run out, once. Its row stays, since a name is never used twice. */
export function closeExpiredTokens(db: Db): Promise<{ name: string }[]> {
  return all(
    db,
    sql`UPDATE tokens SET revoked_at = expires_at WHERE revoked_at IS NULL AND expires_at <= now() RETURNING name`,
  );
}
