import type { Mount, RefUpdate } from '../core/mounts';
import { ZERO, type Oid } from '../core/oid';
import { ancestorsOf, type RepoPath } from '../core/paths';
import { prefixesOf, type Reader } from '../core/scopes';
import type { ByteString } from '../core/text';
import type { StoredRef } from './refs';
import { all, json, maybe, run, sql, type Db, type Tx } from './sql';

export function findMount(db: Db, path: RepoPath): Promise<Mount | undefined> {
  return maybe(db, sql`SELECT path, head FROM mounts WHERE path = ${path}`);
}

/** The mounts at, above and below a path. In byte order, '0' is the character after '/'. */
export function findMountsAround(db: Db, path: RepoPath): Promise<Mount[]> {
  return all(
    db,
    sql`SELECT path, head FROM mounts WHERE path = ANY (${[...ancestorsOf(path), path]})
        UNION ALL
        SELECT path, head FROM mounts WHERE path > rtrim(${path}, '/') || '/' AND path < rtrim(${path}, '/') || '0'`,
  );
}

export function findMountOutside(db: Db, directory: RepoPath): Promise<Mount | undefined> {
  return maybe(db, sql`SELECT path, head FROM mounts WHERE NOT starts_with(path, ${directory} || '/') LIMIT 1`);
}

/** In path order, from just after `after`. */
export function pageOfMounts(
  db: Db,
  reader: Reader,
  after: string,
  limit: number,
): Promise<(Mount & { commit: Oid })[]> {
  return all(
    db,
    sql`SELECT mounts.path, head, id AS commit FROM mounts JOIN refs ON refs.path = mounts.path AND name = head
        WHERE mounts.path > ${after} AND mounts.path || '/' ^@ ANY (${prefixesOf(reader)}::text[])
        ORDER BY mounts.path LIMIT ${limit}`,
  );
}

export async function insertMount(tx: Tx, { path, head }: Mount): Promise<void> {
  await run(tx, sql`INSERT INTO mounts (path, head) VALUES (${path}, ${head})`);
}

/** Gives the refs that it had: none if there was no such mount, since a mount always has its default branch. */
export function deleteMount(tx: Tx, path: RepoPath): Promise<StoredRef[]> {
  return all(
    tx,
    sql`WITH removed AS (DELETE FROM mounts WHERE path = ${path} RETURNING path)
        DELETE FROM refs WHERE path = (SELECT path FROM removed) RETURNING name, id`,
  );
}

export function findNamedRefs(db: Db, path: RepoPath, names: ByteString[]): Promise<StoredRef[]> {
  return all(db, sql`SELECT name, id, peeled FROM refs WHERE path = ${path} AND name = ANY (${names})`);
}

/** One statement, however many refs move. The caller holds the write lock, and has compared the old ids. */
export async function saveRefUpdates(tx: Tx, path: RepoPath, updates: RefUpdate[]): Promise<void> {
  await run(
    tx,
    sql`WITH given AS (
          SELECT * FROM jsonb_to_recordset(${json(updates)}) AS given (ref text, "newId" text, peeled text)
        ), deleted AS (
          DELETE FROM refs WHERE path = ${path} AND name = ANY (ARRAY(SELECT ref FROM given WHERE "newId" = ${ZERO}))
        )
        INSERT INTO refs (path, name, id, peeled) SELECT ${path}, ref, "newId", peeled FROM given WHERE "newId" <> ${ZERO}
        ON CONFLICT (path, name) DO UPDATE SET id = excluded.id, peeled = excluded.peeled`,
  );
}
