import type { Oid } from '../../core/oid';
import type { RepoPath } from '../../core/paths';
import { all, json, one, run, sql, type Db } from '../sql';

/** A view and three places in its reflog, all read at one instant. A place is 0 if there is no such step. */
export interface Line {
  commit: Oid | null;
  tree: Oid | null;
  /** The step that made this tip. */
  last: number;
  /** The newest step that was not an ordinary landing. Whatever entered the view since is listed in the database. */
  anchor: number;
  /** The newest step that cut the view off from its past. */
  cut: number;
}

export interface Landed {
  path: RepoPath;
  commit: Oid;
  /** The commit on the view's first-parent line that it came with, or is. */
  via: Oid;
  step: number;
}

export function readLine(db: Db, path: RepoPath): Promise<Line> {
  return one(
    db,
    sql`SELECT commit, tree, coalesce((SELECT max(id) FROM reflog WHERE path = ${path}), 0) AS last, anchors.*
        FROM (
          SELECT coalesce(max(id), 0) AS anchor, coalesce(max(id) FILTER (WHERE reason IN ('dropped', 'accepted', 'moved-away')), 0) AS cut
          FROM reflog WHERE path = ${path} AND (old_commit IS NULL OR reason <> 'landed')
        ) anchors LEFT JOIN views ON views.path = ${path}`,
  );
}

export function findAnchors(db: Db, paths: RepoPath[]): Promise<{ path: RepoPath; anchor: number }[]> {
  return all(
    db,
    sql`SELECT given AS path, coalesce((
          SELECT max(id) FROM reflog WHERE path = given AND (old_commit IS NULL OR reason <> 'landed')
        ), 0) AS anchor FROM unnest(${paths}::text[]) given`,
  );
}

/** Those of these commits that entered their view at step `from` or later, at any path that it has had. Older steps come first. */
export function findLanded(db: Db, wanted: { path: RepoPath; commit: Oid; from: number }[]): Promise<Landed[]> {
  return all(
    db,
    sql`SELECT given.path, given.commit, found.* FROM jsonb_to_recordset(${json(wanted)})
          AS given (path text, commit text, "from" bigint), LATERAL (
            SELECT given.path, 0 AS first_step, NULL::bigint AS last_step
            UNION ALL SELECT former, first_step, last_step FROM former_paths WHERE path = given.path
          ) place, LATERAL (
            SELECT new_commit AS via, id AS step, path AS at FROM reflog WHERE new_commit = ANY (
              given.commit || ARRAY(SELECT via FROM merged_commits WHERE path = place.path AND commit = given.commit)
            ) OFFSET 0
          ) found
        WHERE found.at = place.path AND step >= greatest(given."from", first_step) AND step <= coalesce(last_step, step)
        ORDER BY step`,
  );
}

export async function insertMerged(db: Db, path: RepoPath, commits: Oid[], via: Oid): Promise<void> {
  await run(
    db,
    sql`INSERT INTO merged_commits SELECT ${path}, unnest(${commits}::text[]), ${via} ON CONFLICT DO NOTHING`,
  );
}

/**
 * Commits that a client which is behind probably has: the view's last few tips, some ever older ones, the heads that
 * the requester proposed lately, and the last import. Without one in common, git would send the whole history.
 */
export async function findLikelyShared(db: Db, path: RepoPath, requester: string): Promise<Oid[]> {
  const found = await all<{ id: Oid }>(
    db,
    sql`WITH recent AS (
          SELECT id, new_commit FROM reflog WHERE path = ${path} ORDER BY id DESC LIMIT 4
        ), tips AS (
          SELECT * FROM recent
          UNION ALL
          SELECT older.* FROM generate_series(2, 10) power, LATERAL (
            SELECT id, new_commit FROM reflog
            WHERE path = ${path} AND id <= (SELECT max(id) FROM recent) - (1 << 2 * power) ORDER BY id DESC LIMIT 1
          ) older
          UNION ALL
          (SELECT id, new_commit FROM reflog WHERE path = ${path} AND (old_commit IS NULL OR reason <> 'landed')
           ORDER BY id DESC LIMIT 1)
        )
        SELECT new_commit AS id FROM tips WHERE new_commit IS NOT NULL AND id >= (
          SELECT coalesce(max(id), 0) FROM reflog
          WHERE path = ${path} AND (old_commit IS NULL OR reason <> 'landed') AND reason IN ('dropped', 'accepted', 'moved-away')
        )
        UNION
        SELECT head FROM (
          SELECT head, stage FROM proposals WHERE path = ${path} AND owner = ${requester} ORDER BY id DESC LIMIT 128
        ) own WHERE stage <> 'closed'
        UNION
        SELECT before.* FROM former_paths, LATERAL (
          SELECT new_commit FROM reflog
          WHERE path = former AND id BETWEEN first_step AND last_step AND new_commit IS NOT NULL ORDER BY id DESC LIMIT 4
        ) before WHERE path = ${path}
        UNION
        SELECT source FROM imports WHERE path = ${path}`,
  );
  return found.map(({ id }) => id);
}

/** The step by which an operation moved its own directory's view. */
export async function findStepOf(
  db: Db,
  operationId: string,
  path: RepoPath,
): Promise<{ oldCommit: Oid | null; newCommit: Oid } | undefined> {
  const query = sql`SELECT old_commit, new_commit FROM reflog
                    WHERE operation_id = ${operationId} AND path = ${path} AND new_commit IS NOT NULL ORDER BY id`;
  return (await all<{ oldCommit: Oid | null; newCommit: Oid }>(db, query)).at(-1);
}
