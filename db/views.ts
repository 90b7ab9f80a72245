import { EMPTY_TREE, type Oid } from '../core/oid';
import type { RepoPath } from '../core/paths';
import { prefixesOf, type Reader } from '../core/scopes';
import { all, json, maybe, one, run, sql, type Db, type Tx } from './sql';

export interface Tip {
  commit: Oid;
  tree: Oid;
}

export interface View extends Tip {
  path: RepoPath;
}

export type BurialReason = 'deleted' | 'stale' | 'idle';

export interface Tombstone extends View {
  reason: BurialReason;
}

/** One step of a view's reflog. With no `to`, the view becomes a tombstone at `from`, unless it has moved away. */
export interface ViewMove {
  path: RepoPath;
  from?: Tip;
  to?: Tip;
  reason: 'created' | 'landed' | 'imported' | 'accepted' | 'moved-away' | 'moved-in' | 'purged' | BurialReason;
  operationId?: string;
  rowId?: number;
}

export function findView(db: Db, path: RepoPath): Promise<View | undefined> {
  return maybe(db, sql`SELECT path, commit, tree FROM views WHERE path = ${path}`);
}

export function readRoot(db: Db): Promise<View> {
  return one(db, sql`SELECT path, commit, tree FROM views WHERE path = '/'`);
}

/** Also notes that the view is in use, if the last such note is older than `staleSeconds`. */
export function findViewToRead(db: Db, path: RepoPath, staleSeconds: number): Promise<View | undefined> {
  return maybe(
    db,
    sql`WITH noted AS (
          UPDATE views SET read_at = now()
          WHERE path = ${path} AND path <> '/' AND read_at < now() - make_interval(secs => ${staleSeconds})
        )
        SELECT path, commit, tree FROM views WHERE path = ${path}`,
  );
}

/** The views at `paths`, and all those below `parents`. In byte order, '0' is the character after '/'. */
export function findViewsAround(db: Db, paths: RepoPath[], parents: RepoPath[]): Promise<View[]> {
  return all(
    db,
    sql`SELECT path, commit, tree FROM views WHERE path = ANY (${paths})
        UNION ALL
        SELECT below.* FROM unnest(${parents}::text[]) parent, LATERAL (
          SELECT path, commit, tree FROM views
          WHERE path > rtrim(parent, '/') || '/' AND path < rtrim(parent, '/') || '0' OFFSET 0
        ) below`,
  );
}

/** In path order, from just after `after`. */
export function pageOfViews(db: Db, after: string, limit: number): Promise<View[]> {
  return all(db, sql`SELECT path, commit, tree FROM views WHERE path > ${after} ORDER BY path LIMIT ${limit}`);
}

export function findTombstones(db: Db, paths: RepoPath[]): Promise<Tombstone[]> {
  return all(db, sql`SELECT path, commit, tree, reason FROM tombstones WHERE path = ANY (${paths})`);
}

export async function insertRoot(tx: Tx, { commit, tree }: Tip): Promise<void> {
  await run(tx, sql`INSERT INTO views (path, commit, tree) VALUES ('/', ${commit}, ${tree})`);
  await run(tx, sql`INSERT INTO root_mark (commit, tree) VALUES (${commit}, ${tree})`);
}

/** The root as the last round left it. */
export function readRootMark(db: Db): Promise<Tip> {
  return one(db, sql`SELECT commit, tree FROM root_mark`);
}

/** The only write to the root. False means that someone went round the queue. */
export async function swapRoot(tx: Tx, from: Tip, to: Tip): Promise<boolean> {
  const swapped = await run(
    tx,
    sql`WITH swapped AS (
          UPDATE views SET commit = ${to.commit}, tree = ${to.tree}
          WHERE path = '/' AND commit = ${from.commit} AND tree = ${from.tree} RETURNING commit, tree
        )
        UPDATE root_mark SET commit = swapped.commit, tree = swapped.tree FROM swapped`,
  );
  return swapped === 1;
}

/** Logs every move, and leaves each path but the root as its last move has it. The caller holds the write lock. */
export async function saveMoves(tx: Tx, moves: ViewMove[]): Promise<void> {
  if (moves.length === 0) return;
  await run(
    tx,
    sql`WITH move AS (
          SELECT n, m->>'path' AS path, m->>'reason' AS reason, m->>'operationId' AS operation_id,
                 (m->>'rowId')::bigint AS row_id, m#>>'{from,commit}' AS old_commit, m#>>'{from,tree}' AS old_tree,
                 m#>>'{to,commit}' AS new_commit, m#>>'{to,tree}' AS new_tree
          FROM jsonb_array_elements(${json(moves)}) WITH ORDINALITY AS moves (m, n)
        ), last AS (
          SELECT DISTINCT ON (path) * FROM move WHERE path <> '/' ORDER BY path, n DESC
        ), moved AS (
          INSERT INTO views (path, commit, tree) SELECT path, new_commit, new_tree FROM last WHERE new_commit IS NOT NULL
          ON CONFLICT (path) DO UPDATE SET commit = excluded.commit, tree = excluded.tree
        ), revived AS (
          DELETE FROM tombstones WHERE path = ANY (ARRAY(SELECT path FROM last WHERE new_commit IS NOT NULL))
        ), removed AS (
          DELETE FROM views WHERE path = ANY (ARRAY(SELECT path FROM last WHERE new_commit IS NULL))
        ), buried AS (
          INSERT INTO tombstones (path, commit, tree, reason)
          SELECT path, old_commit, old_tree, reason FROM last WHERE new_commit IS NULL AND reason <> 'moved-away'
          ON CONFLICT (path) DO UPDATE
          SET commit = excluded.commit, tree = excluded.tree, reason = excluded.reason, created_at = now()
        )
        INSERT INTO reflog (path, old_commit, new_commit, reason, operation_id, row_id)
        SELECT path, old_commit, new_commit, reason, operation_id, row_id FROM move ORDER BY n`,
  );
}

/** Whether the directory was deleted or moved, or its tombstone dropped, after a time. */
export async function wasRemovedSince(db: Db, path: RepoPath, since: Date): Promise<boolean> {
  const query = sql`SELECT FROM reflog WHERE path = ${path} AND at > ${since} AND reason IN ('deleted', 'dropped', 'moved-away') LIMIT 1`;
  return (await run(db, query)) > 0;
}

export interface ListedView extends View {
  state: 'live' | 'tombstone';
  reason: BurialReason | null;
  /** When a view was last read, or a tombstone made. */
  at: Date;
}

/** Views and tombstones at or below `parent`, in path order, from just after `after`. */
export function listViews(
  db: Db,
  reader: Reader,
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
          AND state = coalesce(${state}, state) AND path || '/' ^@ ANY (${prefixesOf(reader)}::text[])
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

export async function findImportSource(db: Db, path: RepoPath): Promise<Oid | undefined> {
  return (await maybe<{ source: Oid }>(db, sql`SELECT source FROM imports WHERE path = ${path}`))?.source;
}

export async function hasImportBelow(db: Db, path: RepoPath): Promise<boolean> {
  return (await run(db, sql`SELECT FROM imports WHERE path > ${path} || '/' AND path < ${path} || '0' LIMIT 1`)) > 0;
}

export async function setImportSource(db: Db, path: RepoPath, source: Oid): Promise<void> {
  await run(
    db,
    sql`INSERT INTO imports (path, source) VALUES (${path}, ${source})
        ON CONFLICT (path) DO UPDATE SET source = excluded.source`,
  );
}

/** The deepest view among `paths` that holds imported or moved history, even if it has expired; else the root. */
export function findHistorySource(db: Db, paths: RepoPath[]): Promise<View | undefined> {
  return maybe(
    db,
    sql`SELECT * FROM (
          SELECT path, commit, tree FROM views UNION ALL SELECT path, commit, tree FROM tombstones WHERE reason = 'idle'
        ) source
        WHERE path = ANY (${paths}) AND (path = '/' OR EXISTS (SELECT FROM imports WHERE imports.path = source.path)
                                      OR EXISTS (SELECT FROM former_paths WHERE former_paths.path = source.path))
        ORDER BY path DESC LIMIT 1`,
  );
}
