import type { Move } from '../../core/moves';
import type { Oid } from '../../core/oid';
import { ancestorsOf, type RepoPath } from '../../core/paths';
import { maybe, run, sql, type Db, type Tx } from '../sql';

/** The deepest redirect at or above a path that has no history of its own, with the root's tree. */
export function findRedirect(db: Db, path: RepoPath): Promise<(Move & { rootTree: Oid }) | undefined> {
  return maybe(
    db,
    sql`SELECT path AS "from", target AS "to", (SELECT tree FROM views WHERE path = '/') AS root_tree FROM redirects
        WHERE path = ANY ((SELECT ${[...ancestorsOf(path), path]}::text[])::text[])
          AND NOT EXISTS (SELECT FROM views WHERE path IN (redirects.path, ${path}))
          AND NOT EXISTS (SELECT FROM tombstones WHERE path IN (redirects.path, ${path}))
        ORDER BY path DESC LIMIT 1`,
  );
}

/** Earlier redirects into the directory follow it, so that none leads to another. */
export async function saveRedirect(tx: Tx, { from, to }: Move): Promise<void> {
  await Promise.all([
    run(tx, sql`UPDATE redirects SET target = moved_path(target, ${from}, ${to}) WHERE is_within(target, ${from})`),
    run(tx, sql`DELETE FROM redirects WHERE path IN (target, ${from}, ${to})`),
    run(tx, sql`INSERT INTO redirects VALUES (${from}, ${to})`),
  ]);
}

export async function deleteRedirect(tx: Tx, path: RepoPath): Promise<boolean> {
  return (await run(tx, sql`DELETE FROM redirects WHERE path = ${path}`)) > 0;
}

export async function hasMoveBelow(db: Db, directory: RepoPath): Promise<boolean> {
  const query = sql`SELECT FROM redirects WHERE starts_with(path, rtrim(${directory}, '/') || '/') LIMIT 1`;
  return Boolean(await maybe(db, query));
}

/** The move that made this commit of a view above it, if one did. */
export function findMoveOf(db: Db, commit: Oid): Promise<Move | undefined> {
  return maybe(
    db,
    sql`SELECT request->>'from' AS "from", request->>'to' AS "to" FROM reflog JOIN operations ON operations.id = operation_id
        WHERE new_commit = ${commit} AND reason = 'landed' AND kind = 'move' LIMIT 1`,
  );
}
