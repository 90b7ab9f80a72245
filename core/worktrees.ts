import type { OperationKind } from './operations';
import { deny, hasRole, type Requester } from './access';
import type { RepoPath } from './paths';
import { refusal, type Refusal } from './refusal';
import { oneLine, printable, type ByteString } from './text';

/** These kinds of operation are also the names of their steps on the host. */
export type WorktreeChange = Extract<OperationKind, `${string}Worktree`>;

/** What git says of a worktree now. The counts of commits are null if its base has gone. */
export interface WorktreeStatus {
  head: string;
  /** Null if HEAD is detached. */
  checkedOut: string | null;
  /** A git command that was begun and has not ended, such as `merge`. */
  unfinished: string | null;
  modified: number;
  untracked: number;
  ahead: number | null;
  behind: number | null;
  unlanded: number | null;
}

/** A worktree's status, or why there is none. */
export interface Inspected {
  status: WorktreeStatus | null;
  problem: string | null;
}

/** What every change to a family records. */
export interface ChangeRequest {
  host: string;
  /** The host and the `path` or `repo` that was asked for. It keeps changes in order until their family is known. */
  source: string;
}

export interface CreateRequest extends ChangeRequest {
  name: string;
  /** Absent for a worktree of a monorepo directory, which is then the operation's path. */
  repo?: string;
  base?: string;
  /** For the `origin` of a monorepo directory's clone. */
  serverUrl: string;
}

export interface UseRequest extends ChangeRequest {
  worktreeId: string;
  holder?: string;
  force?: boolean;
  discardIgnored?: boolean;
}

interface Held {
  id: string;
  holder: string | null;
  heldUntil: Date | null;
}

const NAMES_SHOWN = 5;

export function sourceOf(host: string, repo: string | null | undefined, path: RepoPath): string {
  return JSON.stringify([host, repo ?? null, path]);
}

export function hostQueue(taskQueue: string, host: string): string {
  return `${taskQueue}-host-${host}`;
}

/** A name becomes both a directory and a branch, so it must be plain as either, and never read as an option or an id. */
export function checkName(name: string): Refusal | undefined {
  if (/^[A-Za-z0-9][\w.-]{0,63}$/.test(name) && !/\.\.|\.$|\.lock$|^([A-Z_]*HEAD|[0-9a-fA-F]{40})$/.test(name)) return;
  return refusal(
    'INVALID_NAME',
    `"${oneLine(name).slice(0, 80)}" cannot name both a directory and a branch.`,
    'Use up to 64 letters, digits and . _ - that begin with a letter or digit, such as fix-login.',
    'Git reserves "..", an ending of "." or ".lock", HEAD and commit ids.',
  );
}

export function checkBase(base: string): Refusal | undefined {
  if (/^[^-\s\p{Cc}:^*?[\\{][^\s\p{Cc}:*?[\\{]{0,254}$/u.test(base) && !base.includes('..')) return;
  return refusal(
    'INVALID_BASE',
    `"${oneLine(base).slice(0, 80)}" is not a branch, a tag or a commit id.`,
    'Give one such as main or origin/main.',
  );
}

/** A checkout that lies outside the monorepo has no path to hold against the token's. */
export function denyWorktree(requester: Requester, path: RepoPath | null, owner = requester.name): Refusal | undefined {
  const denied = deny(requester, 'worktree', path ?? undefined);
  if (denied ?? (owner === requester.name || hasRole(requester, 'admin'))) return denied;
  return refusal('NOT_OWNER', `The worktree belongs to ${owner}.`, 'Make your own: trunkline worktree create NAME');
}

export function worktreeHeld({ id, holder, heldUntil }: Held): Refusal {
  return refusal(
    'WORKTREE_HELD',
    `${holder} holds the worktree until ${heldUntil?.toISOString()}.`,
    `Wait for that, or if the holder has finished: trunkline worktree release ${id} --holder ${holder}`,
  );
}

export function worktreeArchived(id: string): Refusal {
  return refusal(
    'WORKTREE_ARCHIVED',
    `Worktree ${id} was archived, and is never made again.`,
    'Make another, under a new key if you gave one: trunkline worktree create NAME',
  );
}

export function worktreeRetiring(id: string): Refusal {
  return refusal(
    'WORKTREE_RETIRING',
    `Worktree ${id} is being archived.`,
    `If that was interrupted, finish it: trunkline worktree archive ${id}`,
  );
}

export function someOf(names: ByteString[]): string {
  const more = names.length > NAMES_SHOWN ? ` and ${names.length - NAMES_SHOWN} more` : '';
  return names.slice(0, NAMES_SHOWN).map(printable).join(', ') + more;
}
