import type { Requester } from '../core/access';
import type { Person } from '../core/policy/people';
import { all, json, maybe, run, sql, type Db } from './sql';

/** Leaves out those that are revoked or expired. */
export function findValidTokens(db: Db, names: string[]): Promise<Requester[]> {
  return all(
    db,
    sql`SELECT name, kind, paths, read_paths, roles, groups FROM tokens
        WHERE name = ANY (${names}) AND revoked_at IS NULL AND coalesce(expires_at > clock_timestamp(), true)`,
  );
}

export function findTokenByHash(db: Db, secretHash: Buffer): Promise<Requester | undefined> {
  return maybe(
    db,
    sql`SELECT name, kind, paths, read_paths, roles, groups FROM tokens
        WHERE (secret_hash = ${secretHash} OR former_hash = ${secretHash} AND former_until > clock_timestamp())
          AND revoked_at IS NULL AND coalesce(expires_at > clock_timestamp(), true)`,
  );
}

/** Whether or not their tokens are still valid, since an author stays one. */
export function findGroups(db: Db, names: string[]): Promise<Person[]> {
  return all(db, sql`SELECT name, groups FROM tokens WHERE name = ANY (${names})`);
}

/** Those of these names and `@groups` that no valid token has, in the same order. */
export async function findStrangers(db: Db, entries: string[]): Promise<string[]> {
  const query = sql`WITH valid AS (SELECT * FROM tokens WHERE revoked_at IS NULL AND coalesce(expires_at > now(), true))
                    SELECT entry FROM unnest(${entries}::text[]) WITH ORDINALITY AS given (entry, place)
                    WHERE entry NOT IN (SELECT name FROM valid UNION SELECT '@' || unnest(groups) FROM valid)
                    ORDER BY place`;
  return (await all<{ entry: string }>(db, query)).map(({ entry }) => entry);
}

/** Which of these names belong to tokens that were made at run time. */
export async function findMintedNames(db: Db, names: string[]): Promise<string[]> {
  const query = sql`SELECT name FROM tokens WHERE name = ANY (${names}) AND secret_hash IS NOT NULL`;
  return (await all<{ name: string }>(db, query)).map(({ name }) => name);
}

/** Makes the tokens that came from settings exactly these. Paths that have moved stay moved until the settings change. */
export async function mirrorTokens(db: Db, tokens: Requester[]): Promise<void> {
  await run(
    db,
    sql`WITH given AS (
          SELECT * FROM jsonb_to_recordset(${json(tokens)})
            AS given (name text, kind text, paths text[], "readPaths" text[], roles text[], groups text[])
        ), dropped AS (
          UPDATE tokens SET revoked_at = now()
          WHERE secret_hash IS NULL AND revoked_at IS NULL AND name NOT IN (SELECT name FROM given)
        )
        INSERT INTO tokens (name, kind, paths, read_paths, roles, groups)
        -- An older gateway's tokens lack the later fields.
        SELECT name, kind, paths, coalesce("readPaths", '{/}'), roles, coalesce(groups, '{}') FROM given
        ON CONFLICT (name) DO UPDATE
        SET kind = excluded.kind, roles = excluded.roles, groups = excluded.groups, revoked_at = NULL,
            (paths, read_paths, declared) = (
              SELECT tokens.paths, tokens.read_paths, tokens.declared
              WHERE tokens.declared = jsonb_build_array(excluded.paths, excluded.read_paths)
              UNION ALL SELECT excluded.paths, excluded.read_paths, NULL ORDER BY 3 NULLS LAST LIMIT 1
            )`,
  );
}

/** A token from the settings, with the paths that moves have given it since the settings last changed them. */
export async function withMovedPaths(db: Db, token: Requester): Promise<Requester> {
  const { name, paths, readPaths } = token;
  const query = sql`SELECT paths, read_paths FROM tokens WHERE name = ${name} AND declared = ${json([paths, readPaths])}`;
  return { ...token, ...(await maybe<Pick<Requester, 'paths' | 'readPaths'>>(db, query)) };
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
    sql`SELECT name, kind, paths, read_paths, roles, groups, created_at, expires_at,
               CASE WHEN secret_hash IS NULL THEN 'settings' ELSE 'minted' END AS source,
               CASE WHEN revoked_at IS NOT NULL AND revoked_at IS DISTINCT FROM expires_at THEN 'revoked'
                    WHEN expires_at <= clock_timestamp() THEN 'expired' ELSE 'valid' END AS state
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
    sql`INSERT INTO tokens (name, kind, paths, read_paths, roles, groups, secret_hash, life_seconds, expires_at)
        VALUES (${token.name}, ${token.kind}, ${token.paths}, ${token.readPaths}, ${token.roles}, ${token.groups},
                ${secretHash}, ${ttlSeconds}, clock_timestamp() + make_interval(secs => ${ttlSeconds}))
        ON CONFLICT (name) DO NOTHING`,
  );
  return inserted === 1;
}

/** The old secret works for the overlap, but not past the expiry that it had. An earlier rotation's overlap ends. */
export async function replaceSecret(db: Db, name: string, secretHash: Buffer, overlapSeconds: number): Promise<void> {
  await run(
    db,
    sql`UPDATE tokens SET secret_hash = ${secretHash}, former_hash = secret_hash,
                          former_until = least(expires_at, clock_timestamp() + make_interval(secs => ${overlapSeconds}))
        WHERE name = ${name}`,
  );
}

export async function isPresentSecret(db: Db, name: string, secretHash: Buffer): Promise<boolean> {
  return (await run(db, sql`SELECT FROM tokens WHERE name = ${name} AND secret_hash = ${secretHash}`)) === 1;
}

/** Makes a token that was not revoked last this long from now, or else as long as it was last given. */
export async function renewToken(db: Db, name: string, ttlSeconds?: number): Promise<void> {
  await run(
    db,
    sql`UPDATE tokens SET life_seconds = coalesce(${ttlSeconds}, life_seconds), revoked_at = NULL,
                          expires_at = clock_timestamp() + make_interval(secs => coalesce(${ttlSeconds}, life_seconds))
        WHERE name = ${name}`,
  );
}

export async function saveRights(db: Db, { name, paths, readPaths, roles, groups }: Requester): Promise<void> {
  await run(
    db,
    sql`UPDATE tokens SET paths = ${paths}, read_paths = ${readPaths}, roles = ${roles}, groups = ${groups}
        WHERE name = ${name}`,
  );
}

/** False if it was revoked already. One that has only expired can be revoked, so that nobody renews it. */
export async function markRevoked(db: Db, name: string): Promise<boolean> {
  const query = sql`UPDATE tokens SET revoked_at = now()
                    WHERE name = ${name} AND (revoked_at IS NULL OR revoked_at = expires_at)`;
  return (await run(db, query)) === 1;
}

/** Gives each token that has run out, once. A `revoked_at` that equals `expires_at` marks it, and is no revocation. */
export function closeExpiredTokens(db: Db): Promise<{ name: string }[]> {
  return all(
    db,
    sql`UPDATE tokens SET revoked_at = expires_at WHERE revoked_at IS NULL AND expires_at <= now() RETURNING name`,
  );
}
