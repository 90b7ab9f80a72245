import type { Requester } from '../core/access';
import type { Oid } from '../core/oid';
import type { RepoPath } from '../core/paths';
import { prefixesOf, type Reader } from '../core/scopes';
import type { Proposal } from './proposals/proposals';
import type { Placed } from './refs';
import { all, run, sql, type Db } from './sql';

/** Those of these commits that have landed, or been proposed, in a directory that the token reads. The highest first. */
export function findPlaced(db: Db, reader: Reader, commits: Oid[]): Promise<Placed[]> {
  return all(
    db,
    sql`WITH known AS MATERIALIZED (
          SELECT path, new_commit AS id FROM reflog WHERE new_commit = ANY (${commits})
          UNION SELECT path, commit FROM merged_commits WHERE commit = ANY (${commits})
          UNION SELECT (SELECT path FROM proposals WHERE id = proposal_id), head FROM proposal_revisions
                WHERE head = ANY (${commits})
        )
        SELECT * FROM known WHERE path || '/' ^@ ANY (${prefixesOf(reader)}::text[]) ORDER BY path`,
  );
}

export interface RunCommit {
  commit: Oid;
  footprint: RepoPath[];
}

export function findRunsOf(db: Db, commits: Oid[]): Promise<RunCommit[]> {
  return all(db, sql`SELECT commit, definition->'footprint' AS footprint FROM runs WHERE commit = ANY (${commits})`);
}

export function findLiveRunsAt(db: Db, path: RepoPath): Promise<RunCommit[]> {
  const query = sql`SELECT commit, definition->'footprint' AS footprint FROM runs
                    WHERE finished_at IS NULL AND path = ${path}`;
  return all(db, query);
}

/** The directory's main, or what it last was. */
export async function findMain(db: Db, path: RepoPath): Promise<Oid[]> {
  const query = sql`SELECT commit FROM views WHERE path = ${path} UNION ALL SELECT commit FROM tombstones WHERE path = ${path}`;
  return (await all<{ commit: Oid }>(db, query)).map(({ commit }) => commit);
}

/** The directory's commits that no ref may reach any more: the originals of squashes, and proposals' heads. */
export async function findUnnamedCommits(db: Db, path: RepoPath): Promise<Oid[]> {
  const query = sql`SELECT commit FROM merged_commits WHERE path = ${path}
                    UNION SELECT commit FROM former_paths JOIN merged_commits ON merged_commits.path = former
                    WHERE former_paths.path = ${path} AND EXISTS (
                      SELECT FROM reflog WHERE new_commit = via AND path = former AND id BETWEEN first_step AND last_step)
                    UNION SELECT revision.head FROM proposals JOIN proposal_revisions revision ON proposal_id = id
                    WHERE path = ${path}`;
  return (await all<{ commit: Oid }>(db, query)).map(({ commit }) => commit);
}

/** Those of these proposals whose directory the token reads. */
export function findReadProposals(
  db: Db,
  reader: Reader,
  ids: number[],
): Promise<Pick<Proposal, 'id' | 'candidates'>[]> {
  return all(
    db,
    sql`SELECT id, candidates FROM proposals WHERE id = ANY (${ids}) AND path || '/' ^@ ANY (${prefixesOf(reader)}::text[])`,
  );
}

/** Whether or not these tokens are still valid, since an author stays one. */
export function findReaders(db: Db, names: string[]): Promise<Pick<Requester, 'name' | 'readPaths'>[]> {
  return all(db, sql`SELECT name, read_paths FROM tokens WHERE name = ANY (${names})`);
}

/** Those of these LFS objects that are noted at a directory which the token reads. */
export async function findPlacedLfs(db: Db, reader: Reader, oids: string[]): Promise<string[]> {
  const query = sql`SELECT oid FROM lfs_places
                    WHERE oid = ANY (${oids}) AND path || '/' ^@ ANY (${prefixesOf(reader)}::text[])`;
  return (await all<{ oid: string }>(db, query)).map(({ oid }) => oid);
}

export async function placeLfs(db: Db, path: RepoPath, oids: string[]): Promise<void> {
  await run(db, sql`INSERT INTO lfs_places SELECT unnest(${oids}::text[]), ${path} ON CONFLICT DO NOTHING`);
}

/** Those of these blobs that the file index has at a path which the token reads. */
export async function findIndexedBlobs(db: Db, reader: Reader, blobs: Oid[]): Promise<Oid[]> {
  const starts = prefixesOf(reader).map((prefix) => Buffer.from(prefix));
  const found = await all<{ id: Oid }>(
    db,
    sql`SELECT id FROM unnest(${blobs}::text[]) id WHERE EXISTS (
          SELECT FROM files, unnest(${starts}::bytea[]) start
          WHERE blob = decode(id, 'hex') AND position(start IN coalesce(long_path, key)) = 1)`,
  );
  return found.map(({ id }) => id);
}
