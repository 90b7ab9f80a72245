import type { Oid } from '../core/oid';
import type { RepoPath } from '../core/paths';
import { json, one, run, sql, type Db } from './sql';

export interface MirrorState {
  /** It follows its directory's moves, whatever is made in the old place afterwards. */
  path: RepoPath;
  /** What it last put on the remote, by the names of refs. */
  pushed: Record<string, Oid>;
  syncedAt: Date;
  /** Tries that have failed in a row. */
  failures: number;
  lastError: string | null;
  lastErrorAt: Date | null;
  /** The database's time. */
  now: Date;
}

/** A mirror that has never pushed to this target has put nothing there. */
export async function readMirror(db: Db, name: string, target: string, path: RepoPath): Promise<MirrorState> {
  await run(
    db,
    sql`INSERT INTO mirrors (name, target, path) SELECT ${name}, ${target}, ${path}
        WHERE NOT EXISTS (SELECT FROM mirrors WHERE name = ${name} AND target = ${target})
        ON CONFLICT (name) DO UPDATE
        SET target = excluded.target, path = excluded.path, pushed = '{}', synced_at = now(), failures = 0`,
  );
  return one(db, sql`SELECT *, now() FROM mirrors WHERE name = ${name}`);
}

export async function saveMirror(
  db: Db,
  name: string,
  { pushed, syncedAt, failures }: Pick<MirrorState, 'pushed' | 'syncedAt' | 'failures'>,
  error: string | undefined,
): Promise<void> {
  await run(
    db,
    sql`UPDATE mirrors
        SET pushed = ${json(pushed)}, synced_at = ${syncedAt}, failures = ${failures},
            last_error = coalesce(${error}, last_error),
            last_error_at = CASE WHEN ${error}::text IS NULL THEN last_error_at ELSE now() END
        WHERE name = ${name}`,
  );
}

/** The age of the first change since a time that may have moved a ref of the directory. With none on record, that time's. */
export async function ageOfNextChange(db: Db, path: RepoPath, since: Date): Promise<number> {
  const { seconds } = await one<{ seconds: number }>(
    db,
    sql`SELECT extract(epoch FROM clock_timestamp() - coalesce(min(created_at), ${since}))::float8 AS seconds
        FROM (
          SELECT type, data, created_at FROM events WHERE numbered_at > ${since}
          UNION ALL SELECT type, data, created_at FROM outbox
        ) news
        WHERE type ~ '^(repo|tag|branch|mount|history)[.]'
          AND (starts_with(${path} || '/', rtrim(data->>'path', '/') || '/')
               OR starts_with(data->>'path', rtrim(${path}, '/') || '/'))`,
  );
  return seconds;
}
