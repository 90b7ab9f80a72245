import { all, sql, type Db } from './sql';

/** Gives each token that has run out, once. Its row stays, since a name is never used twice. */
export function closeExpiredTokens(db: Db): Promise<{ name: string }[]> {
  return all(
    db,
    sql`UPDATE tokens SET revoked_at = expires_at WHERE revoked_at IS NULL AND expires_at <= now() RETURNING name`,
  );
}
