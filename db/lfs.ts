import type { RepoPath } from '../core/paths';
import { all, one, run, sql, type Db } from './sql';

export interface LfsLock {
  id: number;
  path: RepoPath;
  /** A token's name. */
  owner: string;
  lockedAt: Date;
}

export interface LockSearch {
  directory: RepoPath;
  path?: RepoPath;
  id?: number;
  /** The last id of the page before. */
  after?: number;
  limit: number;
}

/** Gives the file's lock, which is someone's earlier one unless `isNew`. */
export function takeLfsLock(db: Db, path: RepoPath, owner: string): Promise<LfsLock & { isNew: boolean }> {
  // The idle update makes the row that stands in the way come back, even if it committed a moment ago.
  return one(
    db,
    sql`INSERT INTO lfs_locks (path, owner) VALUES (${path}, ${owner})
        ON CONFLICT (path) DO UPDATE SET owner = lfs_locks.owner RETURNING *, xmax = 0 AS is_new`,
  );
}

/** The locks below a directory, oldest first. */
export function findLfsLocks(db: Db, { directory, path, id, after = 0, limit }: LockSearch): Promise<LfsLock[]> {
  return all(
    db,
    sql`SELECT * FROM lfs_locks
        WHERE path > rtrim(${directory}, '/') || '/' AND path < rtrim(${directory}, '/') || '0'
          AND path = coalesce(${path}, path) AND id = coalesce(${id}, id) AND id > ${after}
        ORDER BY id LIMIT ${limit}`,
  );
}

export async function deleteLfsLock(db: Db, id: number): Promise<boolean> {
  return (await run(db, sql`DELETE FROM lfs_locks WHERE id = ${id}`)) > 0;
}
