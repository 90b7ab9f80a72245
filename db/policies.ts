import { ancestorsOf, type RepoPath } from '../core/paths';
import type { Policy, PolicyDocument } from '../core/policy/document';
import { all, json, maybe, one, run, sql, type Db, type Tx } from './sql';

export interface PolicyVersion extends Policy {
  author: string;
  createdAt: Date;
}

/** The policies at, above and below these paths, in path order. An empty document is no policy. */
export function findPoliciesAround(db: Db, paths: RepoPath[]): Promise<PolicyVersion[]> {
  return all(
    db,
    sql`SELECT * FROM (
          SELECT * FROM policies WHERE is_current AND path = ANY (${[...paths, ...paths.flatMap(ancestorsOf)]})
          UNION
          SELECT below.* FROM unnest(${paths}::text[]) parent, LATERAL (
            SELECT * FROM policies
            WHERE is_current AND path > rtrim(parent, '/') || '/' AND path < rtrim(parent, '/') || '0' OFFSET 0
          ) below
        ) found WHERE document <> '{}' ORDER BY path`,
  );
}

export function findPolicy(db: Db, path: RepoPath): Promise<PolicyVersion | undefined> {
  return maybe(db, sql`SELECT * FROM policies WHERE path = ${path} AND is_current`);
}

/** Newest first. */
export function listPolicyVersions(
  db: Db,
  path: RepoPath,
  before: number | undefined,
  limit: number,
): Promise<PolicyVersion[]> {
  return all(
    db,
    sql`SELECT * FROM policies WHERE path = ${path} AND coalesce(version < ${before}::bigint, true)
        ORDER BY version DESC LIMIT ${limit}`,
  );
}

/** The caller holds the write lock. */
export async function insertPolicy(
  tx: Tx,
  path: RepoPath,
  document: PolicyDocument,
  author: string,
): Promise<PolicyVersion> {
  await run(tx, sql`UPDATE policies SET is_current = false WHERE path = ${path} AND is_current`);
  return one(
    tx,
    sql`INSERT INTO policies (path, version, document, author)
        SELECT ${path}, coalesce(max(version), 0) + 1, ${json(document)}, ${author} FROM policies WHERE path = ${path}
        RETURNING *`,
  );
}
