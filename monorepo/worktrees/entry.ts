import { existsSync, readdirSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import type { Oid } from '../../core/oid';
import { isRefusal, refusal, type Refusal } from '../../core/refusal';
import { shellWord } from '../../core/text';
import { denyWorktree, worktreeArchived, type UseRequest } from '../../core/worktrees';
import { readWorktree, type Worktree } from '../../db/worktrees';
import type { PinnedGit } from '../../git/worktrees/pinned-git';
import { isSame, readNote, type Pin, type Pins } from '../../git/worktrees/pins';
import { listWorktrees } from '../../git/worktrees/state';
import type { Settings } from '../../runtime/settings';
import type { Asking, Site } from './gate';
import { homeRoot, outsideRoots, rootOf } from './roots';

/** In git's entry for a worktree: its id. Paths and inodes are used again, so neither proves whose an entry is. */
export const ID_FILE = 'trunkline-id';

/** A registered worktree. `gitDir` and `workTree` are there only if they still exist and are its own. */
export interface Found extends Site {
  worktree: Worktree;
}

/** The entry in which the file `note` holds the worktree's id. */
export function findEntry(pins: Pins, commonDir: Pin, note: string, id: string): Pin | undefined {
  const entries = pins.open(`${commonDir.via}/worktrees`);
  if (entries?.path !== `${commonDir.path}/worktrees`) return undefined;
  const name = readdirSync(entries.via, { withFileTypes: true }).find(
    (one) => one.isDirectory() && readNote(`${entries.via}/${one.name}/${note}`) === id,
  )?.name;
  return name === undefined ? undefined : pins.open(`${entries.via}/${name}`);
}

/** The directory, if it is no symlink and is linked to this entry. */
export function openWorkTree(pins: Pins, directory: string, gitDir: Pin): Pin | undefined {
  const workTree = pins.open(directory);
  const checkout = workTree?.path === directory ? pins.checkoutAt(workTree) : undefined;
  return checkout && isSame(checkout.gitDir, gitDir) ? workTree : undefined;
}

export function locate(settings: Settings, pins: Pins, worktree: Worktree): Found | Refusal {
  const { id, family, directory } = worktree;
  const commonDir = pins.open(family);
  if (commonDir?.path !== family) {
    return refusal(
      'REPOSITORY_MISSING',
      `The repository at ${family} has gone.`,
      `Put it back. If it has gone for good, move ${directory} away, and then: trunkline worktree archive ${id}`,
    );
  }
  const isAtHome = worktree.path !== null && dirname(dirname(family)) === homeRoot(settings);
  if (!isAtHome && !(rootOf(settings, family) && rootOf(settings, directory))) return outsideRoots(settings, family);
  const gitDir = findEntry(pins, commonDir, ID_FILE, id);
  const workTree = gitDir && openWorkTree(pins, directory, gitDir);
  if (gitDir && !workTree && !worktree.tombstone) {
    const linked = dirname(resolve(gitDir.path, readNote(`${gitDir.via}/gitdir`) ?? ''));
    if (linked !== directory || existsSync(directory)) {
      return refusal(
        'DIRECTORY_REPLACED',
        `${directory} is no longer this worktree: it was moved or replaced. Nothing was changed.`,
        `Put it back. To see where git has it: git -C ${shellWord(family)} worktree list`,
      );
    }
  }
  return { worktree, commonDir, gitDir, workTree };
}

/** Authorises a change to a registered worktree. */
export async function authoriseUse({ repo, operation, requester, pins }: Asking<UseRequest>): Promise<Found | Refusal> {
  const worktree = await readWorktree(repo.db, operation.request.worktreeId);
  const found = denyWorktree(requester, worktree.path, worktree.owner) ?? locate(repo.settings, pins, worktree);
  const isOver = worktree.state === 'archived' && operation.kind !== 'archiveWorktree';
  return !isRefusal(found) && isOver ? worktreeArchived(worktree.id) : found;
}

export function worktreeMissing({ id, directory }: Worktree): Refusal {
  return refusal(
    'WORKTREE_MISSING',
    `The worktree at ${directory} was removed by hand.`,
    `Retire it: trunkline worktree archive ${id}`,
  );
}

/** Deletes the branch only if it is still at `expected` and no checkout is on it. Gives whether it is gone. */
export async function deleteBranch(git: PinnedGit, branch: string, expected: Oid | undefined): Promise<boolean> {
  const ref = `refs/heads/${branch}`;
  const isInUse = (await listWorktrees(git)).some((listed) => listed.branch === ref);
  if (expected && !isInUse) await git.try('update-ref', '--no-deref', '-d', ref, expected);
  return (await git.commitAt(ref)) === undefined;
}
