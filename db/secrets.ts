import type { Oid } from '../core/oid';
import type { RepoPath } from '../core/paths';
import { all, sql, type Db } from './sql';

/** Those of these commits that the directory's main has been at, or that a landing there took in. */
export async function findAccepted(db: Db, path: RepoPath, commits: Oid[]): Promise<Oid[]> {
  const found = await all<{ id: Oid }>(
    db,
    sql`WITH moves AS MATERIALIZED (SELECT path, new_commit FROM reflog WHERE new_commit = ANY (${commits}))
        SELECT new_commit AS id FROM moves WHERE path = ${path}
        UNION SELECT commit FROM merged_commits WHERE path = ${path} AND commit = ANY (${commits})`,
  );
  return found.map(({ id }) => id);
}

/** The directory's main, branches and tags. A proposal's commits have not been accepted yet. */
export async function findAcceptedTips(db: Db, path: RepoPath): Promise<Oid[]> {
  const found = await all<{ id: Oid }>(
    db,
    sql`SELECT commit AS id FROM views WHERE path = ${path}
        UNION SELECT commit FROM tombstones WHERE path = ${path}
        UNION SELECT coalesce(peeled, id) FROM refs WHERE path = ${path} AND NOT starts_with(name, 'refs/proposals/')`,
  );
  return found.map(({ id }) => id);
}
