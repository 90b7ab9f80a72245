import type { Oid } from '../core/oid';
import type { RepoPath } from '../core/paths';
import type { ByteString } from '../core/text';
import { all, maybe, run, sql, type Db } from './sql';

export interface StoredRef {
  name: ByteString;
  id: Oid;
  peeled?: Oid | null;
}

/** The refs that a directory serves beside main. With prefixes, only those that begin with one. */
export function findRefs(db: Db, path: RepoPath, prefixes: ByteString[] = ['']): Promise<StoredRef[]> {
  return all(
    db,
    sql`SELECT DISTINCT found.* FROM unnest(${prefixes}::text[]) prefix, LATERAL (
          SELECT name, id, peeled FROM refs WHERE path = ${path} AND name >= prefix AND name < prefix || chr(256) OFFSET 0
        ) found ORDER BY name`,
  );
}

export async function setRef(db: Db, path: RepoPath, { name, id, peeled }: StoredRef): Promise<void> {
  await run(
    db,
    sql`INSERT INTO refs (path, name, id, peeled) VALUES (${path}, ${name}, ${id}, ${peeled})
        ON CONFLICT (path, name) DO UPDATE SET id = excluded.id, peeled = excluded.peeled`,
  );
}

export async function deleteRef(db: Db, path: RepoPath, name: ByteString): Promise<boolean> {
  return (await run(db, sql`DELETE FROM refs WHERE path = ${path} AND name = ${name}`)) > 0;
}

/** In name order, from just after the ref `after`. */
export function pageOfTags(db: Db, path: RepoPath, after: ByteString, limit: number): Promise<StoredRef[]> {
  return all(
    db,
    sql`SELECT name, id, peeled FROM refs
        WHERE path = ${path} AND name > ${after} AND name > 'refs/tags/' AND name < 'refs/tags0' ORDER BY name LIMIT ${limit}`,
  );
}

/** The ref of this name, or one that a clone could not keep beside it: `v1` is a file there, and `v1/rc` needs a folder. */
export function findRefInTheWay(db: Db, path: RepoPath, name: ByteString): Promise<StoredRef | undefined> {
  const atOrAbove = name.split('/').map((_, depth, parts) => parts.slice(0, depth + 1).join('/'));
  return maybe(
    db,
    sql`SELECT name, id, peeled FROM refs WHERE path = ${path} AND name = ANY (${atOrAbove})
        UNION ALL
        SELECT name, id, peeled FROM refs WHERE path = ${path} AND name > ${`${name}/`} AND name < ${`${name}0`}
        LIMIT 1`,
  );
}

export function takeRef(db: Db, path: RepoPath, name: ByteString): Promise<StoredRef | undefined> {
  return maybe(db, sql`DELETE FROM refs WHERE path = ${path} AND name = ${name} RETURNING name, id, peeled`);
}

export interface Placed {
  /** The directory that the commit's tree is of. */
  path: RepoPath;
  id: Oid;
}

/**
 * What one of these refs names, in the deepest of the directories that has one. A tag wins over a branch, as in Git.
 * An ordinary branch has passed no policy, so it hides nothing: it comes last, wherever it is.
 */
export function findNearestRef(db: Db, paths: RepoPath[], names: ByteString[]): Promise<Placed | undefined> {
  return maybe(
    db,
    sql`SELECT path, coalesce(peeled, id) AS id FROM refs WHERE path = ANY (${paths}) AND name = ANY (${names})
        ORDER BY EXISTS (SELECT FROM branches WHERE branches.path = refs.path AND ref = refs.name AND NOT is_protected),
                 path DESC, name DESC LIMIT 1`,
  );
}

/** The highest of the directories whose tip this commit has been. */
export function findFormerTip(db: Db, paths: RepoPath[], commit: Oid): Promise<Placed | undefined> {
  return maybe(
    db,
    sql`WITH moves AS MATERIALIZED (SELECT id AS step, path FROM reflog WHERE new_commit = ${commit})
        SELECT path, ${commit}::text AS id FROM moves WHERE path = ANY (${paths})
        UNION ALL
        SELECT former_paths.path, ${commit} FROM former_paths JOIN moves ON moves.path = former
        WHERE former_paths.path = ANY (${paths}) AND step BETWEEN first_step AND last_step
        ORDER BY path LIMIT 1`,
  );
}
