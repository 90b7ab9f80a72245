import type { RepoPath } from '../core/paths';
import { EMPTY_TREE } from '../core/oid';
import { all, maybe, sql, type Db, type Tx } from './sql';
import type { BurialReason, View } from './views';

export interface ListedView extends View {
  state: 'live' | 'tombstone';
  reason: BurialReason | null;
  /** When a view was last read, or a tombstone made. */
  at: Date;
}

/** Views and tombstones at or below `parent`, in path order, from just after `after`. */
export function listViews(
  db: Db,
  { parent, state, after, limit }: { parent: RepoPath; state?: ListedView['state']; after: string; limit: number },
): Promise<ListedView[]> {
  return all(
    db,
    sql`SELECT * FROM (
          SELECT path, commit, tree, 'live' AS state, NULL AS reason, read_at AS at FROM views
          UNION ALL
          SELECT path, commit, tree, 'tombstone', reason, created_at FROM tombstones
        ) listed
        WHERE path > ${after} AND starts_with(path || '/', rtrim(${parent}, '/') || '/')
          AND state = coalesce(${state}, state)
        ORDER BY path LIMIT ${limit}`,
  );
}

/** Views that may expire, in path order. A reader that is noting its use of one is waited for, and saves it. */
export function lockIdleViews(tx: Tx, idleSeconds: number, after: string, limit: number): Promise<View[]> {
  return all(
    tx,
    sql`SELECT path, commit, tree FROM views
        WHERE path > ${after} AND path <> '/' AND tree <> ${EMPTY_TREE}
          AND read_at < now() - make_interval(secs => ${idleSeconds})
          AND NOT EXISTS (
            SELECT FROM refs WHERE refs.path = views.path AND name > 'refs/proposals/' AND name < 'refs/proposals0'
              AND name LIKE '%/head')
          AND path <> ALL (ARRAY(SELECT path FROM operations WHERE verdict IS NULL))
        ORDER BY path LIMIT ${limit} FOR UPDATE`,
  );
}

/** The directory's next history starts afresh, and its reflog says so. The caller holds the write lock. */
export function deleteTombstone(tx: Tx, path: RepoPath): Promise<View | undefined> {
  return maybe(
    tx,
    sql`WITH dropped AS (
          DELETE FROM tombstones WHERE path = ${path} RETURNING path, commit, tree
        ), forgotten AS (
          DELETE FROM imports WHERE path = (SELECT path FROM dropped)
        ), logged AS (
          INSERT INTO reflog (path, reason) SELECT path, 'dropped' FROM dropped
        )
        SELECT * FROM dropped`,
  );
}
