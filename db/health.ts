import type { Oid } from '../core/oid';
import type { RepoPath } from '../core/paths';
import type { StoredRef } from './refs';
import { all, one, run, sql, type Db } from './sql';
import type { View } from './views';

export interface Snapshot {
  views: View[];
  tombstones: View[];
  refs: (StoredRef & { path: RepoPath })[];
  /** With the tip of its default branch. */
  mounts: { path: RepoPath; commit: Oid | null }[];
  /** The active ones. `revisions` has their heads, oldest first. */
  proposals: { id: number; path: RepoPath; head: Oid; revisions: Oid[] }[];
  /** `tips` are all the commits that landings have left a protected branch at. */
  branches: { path: RepoPath; ref: string; startRoot: Oid | null; tips: Oid[] }[];
  /** Entries are written under the write lock, so every earlier one has committed too. */
  lastReflogId: number;
}

/** One statement, and so one moment, with no lock and no open transaction. */
export function takeSnapshot(db: Db): Promise<Snapshot> {
  return one(
    db,
    sql`SELECT (SELECT coalesce(json_agg(v), '[]') FROM (SELECT path, commit, tree FROM views) v) AS views,
               (SELECT coalesce(json_agg(t), '[]') FROM (SELECT path, commit, tree FROM tombstones) t) AS tombstones,
               (SELECT coalesce(json_agg(r), '[]') FROM (SELECT path, name, id, peeled FROM refs) r) AS refs,
               (SELECT coalesce(json_agg(m), '[]') FROM (
                 SELECT mounts.path, id AS commit FROM mounts LEFT JOIN refs ON refs.path = mounts.path AND name = head
               ) m) AS mounts,
               (SELECT coalesce(json_agg(p), '[]') FROM (
                 SELECT id, path, head, ARRAY(
                   SELECT kept.head FROM proposal_revisions kept WHERE proposal_id = id ORDER BY number
                 ) AS revisions FROM proposals WHERE stage = 'active'
               ) p) AS proposals,
               (SELECT coalesce(json_agg(b), '[]') FROM (
                 SELECT path, ref, start_root AS "startRoot",
                        ARRAY(SELECT DISTINCT via FROM branch_commits WHERE branch_id = id) AS tips FROM branches
               ) b) AS branches,
               (SELECT coalesce(max(id), 0) FROM reflog) AS last_reflog_id`,
  );
}

export interface ReflogEntry {
  id: number;
  path: RepoPath;
  oldCommit: Oid | null;
  newCommit: Oid | null;
  reason: string;
  operationId: string | null;
}

/** By path and then by age, from just after `after`. */
export function pageOfReflog(
  db: Db,
  after: ReflogEntry | undefined,
  lastId: number,
  limit: number,
): Promise<ReflogEntry[]> {
  return all(
    db,
    sql`SELECT id, path, old_commit, new_commit, reason, operation_id FROM reflog
        WHERE (path, id) > (${after?.path ?? ''}, ${after?.id ?? 0}) AND id <= ${lastId} ORDER BY path, id LIMIT ${limit}`,
  );
}

/** A worker that has been silent this long is dead or frozen. */
const SILENCE_SECONDS = 10;

/** Also forgets workers that died long ago. */
export async function noteWorker(db: Db, id: string, name: string): Promise<void> {
  await run(
    db,
    sql`WITH forgotten AS (DELETE FROM workers WHERE id <> ${id} AND seen_at < now() - interval '1 hour')
        INSERT INTO workers (id, name) VALUES (${id}, ${name}) ON CONFLICT (id) DO UPDATE SET seen_at = now()`,
  );
}

export async function forgetWorker(db: Db, id: string): Promise<void> {
  await run(db, sql`DELETE FROM workers WHERE id = ${id}`);
}

export async function findLiveWorkers(db: Db): Promise<string[]> {
  const query = sql`SELECT name FROM workers WHERE seen_at > now() - make_interval(secs => ${SILENCE_SECONDS}) ORDER BY name`;
  return (await all<{ name: string }>(db, query)).map(({ name }) => name);
}
