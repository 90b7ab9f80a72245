import type { Oid } from '../core/oid';
import type { RepoPath } from '../core/paths';
import type { ByteString } from '../core/text';
import { all, run, sql, type Db } from './sql';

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
