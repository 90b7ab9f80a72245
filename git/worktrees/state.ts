import { existsSync, lstatSync } from 'node:fs';
import type { Oid } from '../../core/oid';
import type { ByteString } from '../../core/text';
import type { PinnedGit } from './pinned-git';
import type { Pin } from './pins';

/** One row of `git worktree list`. */
export interface Listed {
  path: string;
  head?: Oid;
  /** A full ref name. */
  branch?: string;
}

export interface Dirt {
  /** Tracked files that differ from HEAD, staged or not. */
  modified: ByteString[];
  conflicted: ByteString[];
  /** In these two, a directory that is wholly untracked or ignored is one name, with a slash at its end. */
  untracked: ByteString[];
  ignored: ByteString[];
}

/** What git leaves in a git dir while a command waits for its user. */
const UNFINISHED = {
  'rebase-merge': 'rebase',
  'rebase-apply': 'rebase',
  MERGE_HEAD: 'merge',
  CHERRY_PICK_HEAD: 'cherry-pick',
  REVERT_HEAD: 'revert',
  sequencer: 'cherry-pick',
  BISECT_LOG: 'bisect',
};

export async function listWorktrees(git: PinnedGit): Promise<Listed[]> {
  const rows = (await git.run('worktree', 'list', '--porcelain', '-z')).split('\0\0').filter(Boolean);
  return rows.map((row) => {
    const field = (name: string): string | undefined =>
      row
        .split('\0')
        .find((line) => line.startsWith(name))
        ?.slice(name.length + 1);
    return { path: field('worktree') ?? '', head: field('HEAD'), branch: field('branch') };
  });
}

/** Every choice is spelled out, since a setting such as `status.showUntrackedFiles` would otherwise hide work. */
export async function readDirt(git: PinnedGit): Promise<Dirt> {
  const flags = ['--untracked-files=normal', '--ignored=matching', '--ignore-submodules=dirty', '--no-renames'];
  const dirt: Dirt = { modified: [], conflicted: [], untracked: [], ignored: [] };
  for (const record of await git.records('status', '--porcelain=v1', '-z', ...flags)) {
    const [code, name] = [record.slice(0, 2), record.slice(3)];
    dirt[code === '??' ? 'untracked' : code === '!!' ? 'ignored' : 'modified'].push(name);
    if (/U|AA|DD/.test(code)) dirt.conflicted.push(name);
  }
  return dirt;
}

/** The git command that was begun here and has not ended. */
export function unfinishedCommand(gitDir: Pin): string | undefined {
  return Object.entries(UNFINISHED).find(([name]) => existsSync(`${gitDir.via}/${name}`))?.[1];
}

/** A full ref name, or undefined if HEAD is detached. */
export function currentBranch(git: PinnedGit): Promise<string | undefined> {
  return git.ask('symbolic-ref', '--quiet', 'HEAD');
}

export function pathIn(directory: Pin, name: ByteString): Buffer {
  return Buffer.from(`${directory.via}/${name}`, 'latin1');
}

/** A symlink counts, even one that leads nowhere. */
export function holds(directory: Pin, name: ByteString): boolean {
  try {
    return Boolean(lstatSync(pathIn(directory, name)));
  } catch {
    return false;
  }
}
