import type { Oid } from '../core/oid';
import type { RepoPath } from '../core/paths';
import type { ByteString } from '../core/text';
import { maybe, sql, type Db } from './sql';

export interface Placed {
  /** The directory that the commit's tree is of. */
  path: RepoPath;
  id: Oid;
}

/** What one of these refs names, in the deepest of the directories that has one. A tag wins over a branch, as in Git. */
export function findNearestRef(db: Db, paths: RepoPath[], names: ByteString[]): Promise<Placed | undefined> {
  return maybe(
    db,
    sql`SELECT path, coalesce(peeled, id) AS id FROM refs WHERE path = ANY (${paths}) AND name = ANY (${names})
        ORDER BY path DESC, name DESC LIMIT 1`,
  );
}

/** The highest of the directories whose tip this commit has been. */
export function findFormerTip(db: Db, paths: RepoPath[], commit: Oid): Promise<Placed | undefined> {
  return maybe(
    db,
    sql`WITH moves AS MATERIALIZED (SELECT path FROM reflog WHERE new_commit = ${commit})
        SELECT path, ${commit}::text AS id FROM moves WHERE path = ANY (${paths}) ORDER BY path LIMIT 1`,
  );
}
