import { existsSync, renameSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { basename, dirname } from 'node:path';
import type { Attempt, Verdict } from '../../core/operations';
import { isRefusal, refusal, type Refusal } from '../../core/refusal';
import { oneLine, shellWord } from '../../core/text';
import { worktreeHeld, type UseRequest } from '../../core/worktrees';
import { readAttempt } from '../../db/operations';
import { moveState, readWorktree, saveTombstone, stopRetiring, type WorktreeTombstone } from '../../db/worktrees';
import { isSame, readNote, type Pin } from '../../git/worktrees/pins';
import { holds } from '../../git/worktrees/state';
import { failpoint } from '../../runtime/failpoints';
import { messageOf, syncToDisk } from '../../runtime/files';
import type { Monorepo } from '../monorepo';
import { conclude } from '../operations/conclude';
import { authoriseUse, deleteBranch, findEntry, ID_FILE, type Found } from './entry';
import type { GatedChange, Turn } from './gate';
import { claimManagedRoot } from './roots';
import { digestOf, secureWork, surveyWork } from './unsaved';

type Archiving = Turn<UseRequest, Found>;

export const archive: GatedChange<UseRequest, Found> = {
  authorise: authoriseUse,
  giveUp: (repo, { worktreeId }) => stopRetiring(repo.db, worktreeId),

  async make(turn) {
    const { db } = turn.repo;
    const { id, directory, state, tombstone: earlier } = turn.site.worktree;
    if (state === 'archived') return { result: { worktreeId: id } };
    const managed = await claimManagedRoot(turn.pins, dirname(directory), turn.site.commonDir);
    if (isRefusal(managed)) return managed;

    await moveState(db, id, 'active', 'retiring');
    await failpoint('worktree.archive.retiring');
    // While the directory stands, an earlier try's tombstone says nothing of what is in it now.
    const tombstone = earlier && !turn.site.workTree ? earlier : await writeTombstone(turn);
    if (isRefusal(tombstone)) return tombstone;
    await failpoint('worktree.archive.tombstoned');

    const notes = await remove(turn, managed, tombstone);
    if (isRefusal(notes)) return notes;
    await failpoint('worktree.archive.pruned');
    await moveState(db, id, 'retiring', 'archived');
    return { notes, result: { worktreeId: id } };
  },
};

/** With the repository and the directory both deleted there is no gate to pass, and only the row is left. */
export async function retireIfVanished(repo: Monorepo, attempt: Attempt): Promise<Verdict | undefined> {
  const { request } = await readAttempt<UseRequest>(repo.db, attempt);
  const { id, state, family, directory } = await readWorktree(repo.db, request.worktreeId);
  if (existsSync(family) || existsSync(directory)) return undefined;
  const verdict: Verdict = { state: 'done', notes: [`${family} had gone already.`], result: { worktreeId: id } };
  return conclude(repo, attempt, verdict, { alongside: (tx) => moveState(tx, id, state, 'archived') });
}

async function writeTombstone(turn: Archiving): Promise<WorktreeTombstone | Refusal> {
  const { db } = turn.repo;
  const {
    worktree: { id, family, directory },
    gitDir,
  } = turn.site;
  await saveTombstone(db, id, null);
  // Read again, now that no new holder can come.
  const worktree = await readWorktree(db, id);
  if (worktree.isHeld) return worktreeHeld(worktree);
  const lockReason = gitDir && readNote(`${gitDir.via}/locked`);
  if (lockReason !== undefined) {
    return refusal(
      'WORKTREE_LOCKED',
      `${directory} is locked in git: ${oneLine(lockReason) || 'no reason was given'}.`,
      `If that no longer holds: git -C ${shellWord(family)} worktree unlock ${shellWord(directory)}`,
    );
  }
  const tombstone = await secureWork(turn, await surveyWork(turn));
  await failpoint('worktree.archive.surveyed');
  if (!isRefusal(tombstone)) await saveTombstone(db, id, tombstone);
  return tombstone;
}

/**
 * One rename takes the directory away whole, so a crash never leaves half a worktree for recovery to judge. Git's
 * entry goes next, found by the worktree's id: by then the path may be someone else's. Gives warnings.
 */
async function remove(turn: Archiving, managed: Pin, tombstone: WorktreeTombstone): Promise<string[] | Refusal> {
  const { worktree, commonDir, gitDir, workTree } = turn.site;
  const { id, branch, directory } = worktree;
  const trash = `.archived-${id}`;
  if (workTree) {
    const isUnchanged = digestOf(await surveyWork(turn)) === tombstone.digest;
    const atPath = turn.pins.open(`${managed.via}/${branch}`);
    if (!isUnchanged || !atPath || !isSame(atPath, workTree)) {
      await saveTombstone(turn.repo.db, id, null);
      return refusal(
        'WORKTREE_CHANGED',
        `${directory} changed while it was being archived. Nothing was removed.`,
        `Stop whatever is working there, and then: trunkline worktree archive ${id}`,
      );
    }
    renameSync(`${managed.via}/${branch}`, `${managed.via}/${trash}`);
    await syncToDisk(managed.via);
  }
  await failpoint('worktree.archive.moved');
  if (gitDir) renameSync(`${commonDir.via}/worktrees/${basename(gitDir.path)}`, `${commonDir.via}/${trash}`);
  if (findEntry(turn.pins, commonDir, ID_FILE, id)) throw new Error(`git still has an entry for ${directory}`);
  await failpoint('worktree.archive.removed');

  const notes = holds(managed, branch) ? [`What is now at ${directory} is not this worktree, and was left.`] : [];
  if (!(await deleteBranch(turn.git, branch, tombstone.branchTip))) {
    notes.push(`The branch ${branch} has moved or is in use, and was kept.`);
  } else if (worktree.path) {
    const section = `branch.${branch}`;
    await turn.git.writing(section).try('config', '--remove-section', section);
  }
  for (const parent of [managed, commonDir]) {
    await rm(`${parent.via}/${trash}`, { recursive: true, force: true }).catch((error: unknown) => {
      notes.push(`${parent.path}/${trash} is no longer needed, but could not be deleted: ${oneLine(messageOf(error))}`);
    });
  }
  return notes;
}
