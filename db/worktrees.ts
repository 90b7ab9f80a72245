import type { Oid } from '../core/oid';
import type { Attempt } from '../core/operations';
import type { RepoPath } from '../core/paths';
import { all, json, maybe, one, run, sql, type Db } from './sql';

export interface NewWorktree {
  id: string;
  owner: string;
  host: string;
  /** The monorepo directory, or else `repo`, the checkout that it was made from. */
  path: RepoPath | null;
  repo: string | null;
  /** The path of the common dir. */
  family: string;
  directory: string;
  /** Also the worktree's name. */
  branch: string;
  /** A full ref name, or a commit id. */
  base: string;
  baseCommit: Oid;
}

/** What an archive found, and may remove. */
export interface WorktreeTombstone {
  /** Changes if any work is done afterwards. */
  digest: string;
  branchTip?: Oid;
  saved?: { ref: string; restore: string };
}

export interface Worktree extends NewWorktree {
  seq: number;
  /** `prepared` claims nothing, and `added` the branch. Neither is registered yet. */
  state: 'prepared' | 'added' | 'active' | 'retiring' | 'archived';
  holder: string | null;
  heldUntil: Date | null;
  /** By the database's clock. */
  isHeld: boolean;
  tombstone: WorktreeTombstone | null;
  createdAt: Date;
}

export interface WorktreeFilter {
  archived?: boolean;
  owner?: string;
  host?: string;
  path?: RepoPath;
  name?: string;
  directory?: string;
  cursor?: number;
}

export function findWorktree(db: Db, id: string): Promise<Worktree | undefined> {
  return maybe(db, sql`SELECT *, coalesce(held_until > now(), false) AS is_held FROM worktrees WHERE id = ${id}`);
}

/** Rows that are registered are never deleted. */
export function readWorktree(db: Db, id: string): Promise<Worktree> {
  return one(db, sql`SELECT *, coalesce(held_until > now(), false) AS is_held FROM worktrees WHERE id = ${id}`);
}

export function findWorktreeAt(db: Db, host: string, directory: string): Promise<Worktree | undefined> {
  return maybe(
    db,
    sql`SELECT *, coalesce(held_until > now(), false) AS is_held FROM worktrees
        WHERE host = ${host} AND directory = ${directory} AND state <> 'archived'`,
  );
}

/** Registered worktrees, oldest first. */
export function pageOfWorktrees(db: Db, filter: WorktreeFilter, limit: number): Promise<Worktree[]> {
  const { archived, owner, host, path, name, directory, cursor = 0 } = filter;
  return all(
    db,
    sql`SELECT *, coalesce(held_until > now(), false) AS is_held FROM worktrees
        WHERE seq > ${cursor} AND state = ANY (${archived ? ['archived'] : ['active', 'retiring']})
          AND coalesce(owner = ${owner}, true) AND coalesce(host = ${host}, true)
          AND coalesce(branch = ${name}, true) AND coalesce(directory = ${directory}, true)
          AND (${path}::text IS NULL OR path = ${path})
        ORDER BY seq LIMIT ${limit}`,
  );
}

export function insertPrepared(db: Db, worktree: NewWorktree): Promise<Worktree> {
  const { id, owner, host, path, repo, family, directory, branch, base, baseCommit } = worktree;
  return one(
    db,
    sql`INSERT INTO worktrees (id, owner, host, path, repo, family, directory, branch, base, base_commit)
        VALUES (${id}, ${owner}, ${host}, ${path}, ${repo}, ${family}, ${directory}, ${branch}, ${base}, ${baseCommit})
        RETURNING *, false AS is_held`,
  );
}

export async function deleteJournal(db: Db, id: string): Promise<void> {
  await run(db, sql`DELETE FROM worktrees WHERE id = ${id} AND state IN ('prepared', 'added')`);
}

export async function moveState(db: Db, id: string, from: Worktree['state'], to: Worktree['state']): Promise<void> {
  await run(db, sql`UPDATE worktrees SET state = ${to} WHERE id = ${id} AND state = ${from}`);
}

export async function saveTombstone(db: Db, id: string, tombstone: WorktreeTombstone | null): Promise<void> {
  await run(db, sql`UPDATE worktrees SET tombstone = ${tombstone && json(tombstone)} WHERE id = ${id}`);
}

/** For an archive that was refused before it removed anything. */
export async function stopRetiring(db: Db, id: string): Promise<void> {
  await run(
    db,
    sql`UPDATE worktrees SET state = 'active' WHERE id = ${id} AND state = 'retiring' AND tombstone IS NULL`,
  );
}

/** Takes or renews the lease. False if another holds it, or the worktree is not active. */
export async function holdWorktree(db: Db, id: string, holder: string, ttlSeconds: number): Promise<boolean> {
  const query = sql`UPDATE worktrees SET holder = ${holder}, held_until = now() + make_interval(secs => ${ttlSeconds})
                    WHERE id = ${id} AND state = 'active' AND (holder = ${holder} OR coalesce(held_until <= now(), true))`;
  return (await run(db, query)) > 0;
}

/** False if another holds it. */
export async function releaseWorktree(db: Db, id: string, holder: string): Promise<boolean> {
  const query = sql`UPDATE worktrees SET holder = NULL, held_until = NULL
                    WHERE id = ${id} AND (holder = ${holder} OR coalesce(held_until <= now(), true))`;
  return (await run(db, query)) > 0;
}

/** Those of these commits that an operation brought to the server, where they are kept for good. */
export function findPushedCommits(db: Db, commits: Oid[]): Promise<{ commit: Oid; landed: boolean }[]> {
  return all(
    db,
    sql`SELECT pushed_commit AS commit, bool_or(verdict->>'landedCommit' IS NOT NULL) AS landed FROM operations
        WHERE pushed_commit = ANY (${commits}) AND state = 'done' GROUP BY pushed_commit`,
  );
}

/** A host that has not been heard from for this long is taken to be away. */
export const HOST_SILENCE_SECONDS = 30;

export interface GateTicket {
  /** The path of the common dir. */
  family: string;
  /** Where each directory was when the change was authorised, with its device and inode. */
  identity: Record<string, string>;
}

export async function noteHost(db: Db, name: string): Promise<void> {
  await run(
    db,
    sql`INSERT INTO worktree_hosts VALUES (${name}, now()) ON CONFLICT (name) DO UPDATE SET seen_at = now()`,
  );
}

export async function findLiveHosts(db: Db): Promise<string[]> {
  const query = sql`SELECT name FROM worktree_hosts
                    WHERE seen_at > now() - make_interval(secs => ${HOST_SILENCE_SECONDS}) ORDER BY name`;
  return (await all<{ name: string }>(db, query)).map(({ name }) => name);
}

export function findTicket(db: Db, operationId: string): Promise<GateTicket | undefined> {
  return maybe(db, sql`SELECT family, identity FROM worktree_tickets WHERE operation_id = ${operationId}`);
}

/** The first ticket stands. An attempt that has ended gets none. */
export async function insertTicket(db: Db, { operationId, attempt }: Attempt, ticket: GateTicket): Promise<void> {
  await run(
    db,
    sql`INSERT INTO worktree_tickets
        SELECT id, seq, request->>'host', ${ticket.family}, ${json(ticket.identity)} FROM operations
        WHERE id = ${operationId} AND attempt = ${attempt} AND verdict IS NULL FOR SHARE
        ON CONFLICT DO NOTHING`,
  );
}

/**
 * Gives the attempt's ticket if it is through the gate, now or already. It waits for every earlier change to its
 * family, and for earlier ones to the same source that have yet to be authorised.
 */
export async function enterGate(db: Db, { operationId, attempt }: Attempt): Promise<GateTicket | undefined> {
  await run(
    db,
    sql`INSERT INTO worktree_gates
        SELECT ticket.host, ticket.family, mine.id
        FROM operations mine JOIN worktree_tickets ticket ON ticket.operation_id = mine.id
        WHERE mine.id = ${operationId} AND mine.attempt = ${attempt} AND mine.verdict IS NULL
          AND mine.deadline > clock_timestamp()
          AND NOT EXISTS (
            SELECT FROM operations earlier LEFT JOIN worktree_tickets theirs ON theirs.operation_id = earlier.id
            WHERE earlier.verdict IS NULL AND earlier.seq < mine.seq AND earlier.deadline > clock_timestamp()
              AND (earlier.request->>'source' = mine.request->>'source'
                   OR (theirs.host, theirs.family) = (ticket.host, ticket.family)))
        FOR SHARE OF mine
        ON CONFLICT DO NOTHING`,
  );
  return maybe(
    db,
    sql`SELECT ticket.family, identity FROM worktree_tickets ticket JOIN worktree_gates USING (operation_id)
        WHERE operation_id = ${operationId}`,
  );
}

/** The operation whose turn it is. */
export async function findNextAtGate(db: Db, host: string, family: string): Promise<string[]> {
  const query = sql`SELECT operation_id FROM worktree_tickets WHERE host = ${host} AND family = ${family}
                    ORDER BY seq LIMIT 1`;
  return (await all<{ operationId: string }>(db, query)).map(({ operationId }) => operationId);
}
