import { createHash } from 'node:crypto';
import { EMPTY_TREE, type Oid } from '../core/oid';
import type { RepoPath } from '../core/paths';
import { prefixesOf, type Reader } from '../core/scopes';
import type { ByteString } from '../core/text';
import { all, maybe, one, run, sql, type Db, type Tx } from './sql';
import type { Tip } from './views';

/** PostgreSQL indexes no more than about 2,700 bytes, and a file's path has no such bound. */
const KEY_BYTES = 1024;

export interface IndexedFile {
  key: Buffer;
  path: Buffer;
  blob: Oid;
}

/** With no blob, there is no longer a file at the path. */
export interface FileUpdate {
  path: ByteString;
  blob?: Oid;
}

export interface FileSearch {
  blob?: Oid;
  /** A file or a directory, with no slash at the end: empty for the root. */
  prefix: ByteString;
  after?: Buffer;
  limit: number;
}

const bytes = (text: ByteString): Buffer => Buffer.from(text, 'latin1');

function keyOf(path: ByteString): Buffer {
  if (path.length <= KEY_BYTES) return bytes(path);
  return Buffer.concat([bytes(path.slice(0, KEY_BYTES)), createHash('sha256').update(path, 'latin1').digest()]);
}

/** The root commit that the index describes, which is null until the first files are indexed, and the present one. */
export function readWatermark(db: Db): Promise<{ watermark: Oid | null; rootCommit: Oid }> {
  return one(
    db,
    sql`SELECT CASE WHEN mark.tree = root.tree THEN root.commit ELSE mark.commit END AS watermark,
               root.commit AS root_commit
        FROM files_mark mark, views root WHERE root.path = '/'`,
  );
}

/** For correctness: whoever changes the index holds this. Undefined if someone else does. */
export function tryLockIndex(tx: Tx): Promise<{ commit: Oid | null; tree: Oid } | undefined> {
  return maybe(tx, sql`SELECT commit, tree FROM files_mark FOR UPDATE SKIP LOCKED`);
}

export async function setWatermark(tx: Tx, { commit, tree }: Tip): Promise<void> {
  await run(tx, sql`UPDATE files_mark SET commit = ${commit}, tree = ${tree}`);
}

/** Gives the tree that the index then describes. */
export async function clearIndex(tx: Tx): Promise<Oid> {
  await run(tx, sql`DELETE FROM files`);
  return EMPTY_TREE;
}

export async function updateFiles(tx: Tx, updates: FileUpdate[]): Promise<void> {
  const keys = updates.map(({ path }) => keyOf(path));
  const longPaths = updates.map(({ path }) => (path.length > KEY_BYTES ? bytes(path) : null));
  const blobs = updates.map(({ blob }) => blob);
  await run(
    tx,
    sql`WITH given AS (
          SELECT * FROM unnest(${keys}::bytea[], ${longPaths}::bytea[], ${blobs}::text[]) AS given (key, long_path, blob)
        ), removed AS (
          DELETE FROM files WHERE key = ANY (ARRAY(SELECT key FROM given WHERE blob IS NULL))
        )
        INSERT INTO files SELECT key, long_path, decode(blob, 'hex') FROM given WHERE blob IS NOT NULL
        ON CONFLICT (key) DO UPDATE SET blob = excluded.blob`,
  );
}

/** In key order. A path is a file or a directory, never both, so at most one of the two ranges has any rows. */
export async function findFiles(db: Db, search: FileSearch): Promise<IndexedFile[]> {
  const { prefix } = search;
  const [exact, inside] = await Promise.all([
    findInRange(db, search, keyOf(prefix), bytes('\0'), prefix),
    findInRange(db, search, bytes(`${prefix}/`.slice(0, KEY_BYTES)), Buffer.alloc(KEY_BYTES + 33, 0xff), `${prefix}/`),
  ]);
  return [...exact, ...inside];
}

/** The keys from `first` to just before `first` followed by `rest`, of the paths that begin with `start`. */
function findInRange(
  db: Db,
  search: FileSearch,
  first: Buffer,
  rest: Buffer,
  start: ByteString,
): Promise<IndexedFile[]> {
  const { blob, after, limit } = search;
  const next = after && Buffer.concat([after, bytes('\0')]);
  const [from, to] = [next && next.compare(first) > 0 ? next : first, Buffer.concat([first, rest])];
  // Two statements, since one prepared plan cannot use both indexes.
  return all(
    db,
    blob === undefined
      ? sql`SELECT key, coalesce(long_path, key) AS path, encode(blob, 'hex') AS blob FROM files
            WHERE key >= ${from} AND key < ${to} AND position(${bytes(start)}::bytea IN coalesce(long_path, key)) = 1
            ORDER BY key LIMIT ${limit}`
      : sql`SELECT key, coalesce(long_path, key) AS path, encode(blob, 'hex') AS blob FROM files
            WHERE files.blob = ${Buffer.from(blob, 'hex')} AND key >= ${from} AND key < ${to}
              AND position(${bytes(start)}::bytea IN coalesce(long_path, key)) = 1
            ORDER BY files.blob, key LIMIT ${limit}`,
  );
}

/** How a commit first became the tip of a directory. */
export interface CommitLanding {
  commit: Oid;
  directory: RepoPath;
  operationId: string | null;
  requester: string | null;
  proposalId: number | null;
}

export function findLandings(db: Db, reader: Reader, commits: Oid[]): Promise<CommitLanding[]> {
  return all(
    db,
    sql`SELECT given AS commit, step.path AS directory, operation.id AS operation_id, requester,
               (request->>'proposalId')::bigint AS proposal_id
        FROM unnest(${commits}::text[]) given, LATERAL (
          SELECT * FROM (SELECT id, path, operation_id FROM reflog WHERE new_commit = given OFFSET 0) moves
          WHERE path || '/' ^@ ANY (${prefixesOf(reader)}::text[]) ORDER BY id LIMIT 1
        ) step LEFT JOIN LATERAL (
          SELECT id, requester, request FROM operations
          WHERE id = operation_id AND path || '/' ^@ ANY (${prefixesOf(reader)}::text[]) ORDER BY attempt DESC LIMIT 1
        ) operation ON true`,
  );
}
