import type { Branch } from '../core/branches';
import type { Oid } from '../core/oid';
import type { RepoPath } from '../core/paths';
import type { ByteString } from '../core/text';
import type { Lease } from '../core/policy/leases';
import { all, json, maybe, one, run, sql, type Db, type Tx } from './sql';

export function findBranches(db: Db, path: RepoPath, refs: ByteString[]): Promise<Branch[]> {
  return all(
    db,
    sql`SELECT branches.*, refs.id AS commit FROM branches JOIN refs ON refs.path = branches.path AND refs.name = ref
        WHERE branches.path = ${path} AND ref = ANY (${refs})`,
  );
}

/** Those of a directory: all of them, or the ones with these names. */
export function findProtected(db: Db, path: RepoPath, names?: string[]): Promise<Branch[]> {
  return all(
    db,
    sql`SELECT branches.*, refs.id AS commit FROM branches JOIN refs ON refs.path = branches.path AND refs.name = ref
        WHERE branches.path = ${path} AND is_protected AND coalesce(branches.name = ANY (${names}), true)`,
  );
}

/** The deepest of these directories that has a protected branch of this name. */
export function findNearestProtected(db: Db, paths: RepoPath[], name: string): Promise<{ path: RepoPath } | undefined> {
  const query = sql`SELECT path FROM branches WHERE path = ANY (${paths}) AND is_protected AND name = ${name}
                    ORDER BY path DESC LIMIT 1`;
  return maybe(db, query);
}

/** In the order of their refs, from just after `after`. */
export function pageOfBranches(db: Db, path: RepoPath, after: ByteString, limit: number): Promise<Branch[]> {
  return all(
    db,
    sql`SELECT branches.*, refs.id AS commit FROM branches JOIN refs ON refs.path = branches.path AND refs.name = ref
        WHERE branches.path = ${path} AND ref > ${after} ORDER BY ref LIMIT ${limit}`,
  );
}

export function countBranches(db: Db, path: RepoPath): Promise<{ ordinary: number; protected: number }> {
  return one(
    db,
    sql`SELECT count(*) FILTER (WHERE NOT is_protected) AS ordinary, count(*) FILTER (WHERE is_protected) AS protected
        FROM branches WHERE path = ${path}`,
  );
}

export type PushedBranch = Pick<Branch, 'ref' | 'name' | 'owner' | 'startRoot'>;

/** Their refs are saved already. One that exists keeps its owner and its kind. */
export async function saveBranches(tx: Tx, path: RepoPath, pushed: PushedBranch[]): Promise<void> {
  await run(
    tx,
    sql`WITH saved AS (
          INSERT INTO branches (path, ref, name, owner, start_root)
          SELECT ${path}, given.*
          FROM jsonb_to_recordset(${json(pushed)}) AS given (ref text, name text, owner text, "startRoot" text)
          ON CONFLICT (path, ref) DO UPDATE SET updated_at = now() RETURNING id, ref, is_protected
        )
        INSERT INTO branch_commits
        SELECT saved.id, refs.id, refs.id FROM saved JOIN refs ON path = ${path} AND name = ref WHERE is_protected`,
  );
}

/** Moves a protected branch, and lists the commits that came with its new tip. The caller holds the write lock. */
export async function moveBranch(tx: Tx, id: number, tip: Oid, commits: Oid[]): Promise<void> {
  await run(
    tx,
    sql`WITH touched AS (
          UPDATE branches SET updated_at = now() WHERE id = ${id} RETURNING path, ref
        ), listed AS (
          INSERT INTO branch_commits SELECT ${id}, unnest(${[...commits, tip]}::text[]), ${tip} ON CONFLICT DO NOTHING
        )
        UPDATE refs SET id = ${tip} FROM touched WHERE refs.path = touched.path AND name = ref`,
  );
}

/** Those of these commits that have entered a protected branch since it began. */
export function findBranchCommits(db: Db, id: number, commits: Oid[]): Promise<{ commit: Oid; via: Oid }[]> {
  return all(db, sql`SELECT commit, via FROM branch_commits WHERE branch_id = ${id} AND commit = ANY (${commits})`);
}

export async function findProposalsFor(db: Db, path: RepoPath, branch: string): Promise<number[]> {
  const query = sql`SELECT id FROM proposals WHERE stage = 'active' AND path = ${path} AND branch = ${branch} ORDER BY id`;
  return (await all<{ id: number }>(db, query)).map(({ id }) => id);
}

/** The last root commit during whose time this commit was the directory's main. Undefined if it never was its tip. */
export async function findRootOfTip(db: Db, path: RepoPath, commit: Oid): Promise<Oid | undefined> {
  const found = await maybe<{ root: Oid }>(
    db,
    sql`SELECT root FROM (SELECT max(id) AS id FROM reflog WHERE new_commit = ${commit} AND path = ${path}) came
        LEFT JOIN LATERAL (
          SELECT id, operation_id FROM reflog WHERE path = ${path} AND id > came.id ORDER BY id LIMIT 1
        ) went ON true, LATERAL (
          SELECT new_commit AS root FROM reflog
          WHERE path = '/' AND id < coalesce(went.id, ${Number.MAX_SAFE_INTEGER})
            AND coalesce(operation_id <> went.operation_id, true)
          ORDER BY id DESC LIMIT 1
        ) last WHERE came.id IS NOT NULL`,
  );
  return found?.root;
}

/** The policies that have moved away from below a directory, and left none in their former places. */
export function findMovedPolicies(db: Db, directory: RepoPath): Promise<{ former: RepoPath }[]> {
  return all(
    db,
    sql`SELECT former FROM moved_policies JOIN policies USING (path)
        WHERE starts_with(former, rtrim(${directory}, '/') || '/') AND is_current AND document - 'branches' <> '{}'
          AND NOT EXISTS (SELECT FROM policies WHERE path = former AND is_current AND document <> '{}')`,
  );
}

/**
 * The live exclusive leases on what has moved away from below a directory, each with its old place as its scope, for as
 * long as that place redirects.
 */
export function findMovedLeases(db: Db, directory: RepoPath): Promise<Lease[]> {
  return all(
    db,
    sql`SELECT id, moved_path(scope, target, path) AS scope, mode, holder, reason, expires_at
        FROM redirects JOIN leases ON is_within(scope, target)
        WHERE starts_with(path, rtrim(${directory}, '/') || '/') AND mode = 'exclusive' AND expires_at > clock_timestamp()
        ORDER BY id`,
  );
}
