import type { Oid } from '../core/oid';
import type { RepoPath } from '../core/paths';
import { findLanded } from './proposals/lineage';
import { all, json, run, sql, type Db } from './sql';

/** Those of these commits that the directory's main has been at, or that a landing there took in. */
export async function findAccepted(db: Db, path: RepoPath, commits: Oid[]): Promise<Oid[]> {
  const wanted = commits.map((commit) => ({ path, commit, from: 0 }));
  return (await findLanded(db, wanted)).map(({ commit }) => commit);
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

/** An object that a purge has removed. One of the type `lfs` has a SHA-256 for each id. */
export interface Purged {
  id: Oid;
  type: string;
  newId: Oid;
  operationId: string;
}

export async function hasPurged(db: Db): Promise<boolean> {
  return (await run(db, sql`SELECT FROM purged_objects LIMIT 1`)) > 0;
}

export function findPurged(db: Db, ids: Oid[]): Promise<Purged[]> {
  return all(db, sql`SELECT * FROM purged_objects WHERE id = ANY (${ids})`);
}

/** Git's objects alone. */
export async function* pagesOfPurged(db: Db): AsyncGenerator<Purged[]> {
  for (let after: string | undefined = ''; after !== undefined;) {
    const page: Purged[] = await all(
      db,
      sql`SELECT * FROM purged_objects WHERE id > ${after} AND type <> 'lfs' ORDER BY id LIMIT 1000`,
    );
    yield page;
    after = page.at(-1)?.id;
  }
}

export async function insertPurged(db: Db, purged: Purged[]): Promise<void> {
  await run(
    db,
    sql`INSERT INTO purged_objects SELECT * FROM jsonb_to_recordset(${json(purged)})
          AS given (id text, type text, "newId" text, "operationId" text) ON CONFLICT DO NOTHING`,
  );
}
