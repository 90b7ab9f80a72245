import type { Oid } from '../core/oid';
import type { RepoPath } from '../core/paths';
import { maybe, run, sql, type Db } from './sql';
import type { View } from './views';

export async function findImportSource(db: Db, path: RepoPath): Promise<Oid | undefined> {
  return (await maybe<{ source: Oid }>(db, sql`SELECT source FROM imports WHERE path = ${path}`))?.source;
}

export async function setImportSource(db: Db, path: RepoPath, source: Oid): Promise<void> {
  await run(
    db,
    sql`INSERT INTO imports (path, source) VALUES (${path}, ${source})
        ON CONFLICT (path) DO UPDATE SET source = excluded.source`,
  );
}

/** The deepest view among `paths` that holds imported history, even if it has expired; else the root. */
export function findHistorySource(db: Db, paths: RepoPath[]): Promise<View | undefined> {
  return maybe(
    db,
    sql`SELECT * FROM (
          SELECT path, commit, tree FROM views UNION ALL SELECT path, commit, tree FROM tombstones WHERE reason = 'idle'
        ) source
        WHERE path = ANY (${paths}) AND (path = '/' OR EXISTS (SELECT FROM imports WHERE imports.path = source.path))
        ORDER BY path DESC LIMIT 1`,
  );
}
