import type { RepoPath } from '../core/paths';
import type { ByteString } from '../core/text';
import type { StoredRef } from './refs';
import { all, maybe, sql, type Db } from './sql';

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
