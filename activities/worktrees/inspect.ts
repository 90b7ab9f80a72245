import pLimit from 'p-limit';
import type { Inspected, WorktreeStatus } from '../../core/contracts/worktrees';
import { isRefusal, type Refusal } from '../../core/refusal';
import { oneLine } from '../../core/text';
import { readWorktree } from '../../db/worktrees';
import { PinnedGit } from '../../git/worktrees/pinned-git';
import { withPins, type Pins } from '../../git/worktrees/pins';
import { currentBranch, readDirt, unfinishedCommand } from '../../git/worktrees/state';
import type { Monorepo } from '../../monorepo/monorepo';
import { messageOf } from '../../runtime/files';
import { commitsOnlyIn, seeingServer } from './commits';
import { locate, worktreeMissing } from './entry';

const inspecting = pLimit(4);
/** Someone is waiting for the answer, and other worktrees for this one's place. */
const GIT_SECONDS = 30;

/** One worktree that git cannot read does not hide the others. */
export function inspectAll(repo: Monorepo, ids: string[]): Promise<Inspected[]> {
  const inspectOne = async (id: string): Promise<Inspected> => {
    try {
      const status = await withPins((pins) => inspect(repo, pins, id));
      return isRefusal(status) ? { status: null, problem: status.message } : { status, problem: null };
    } catch (error) {
      return { status: null, problem: oneLine(messageOf(error)) };
    }
  };
  return Promise.all(ids.map((id) => inspecting(inspectOne, id)));
}

async function inspect(repo: Monorepo, pins: Pins, id: string): Promise<WorktreeStatus | Refusal> {
  const found = locate(repo.settings, pins, await readWorktree(repo.db, id));
  if (isRefusal(found)) return found;
  const { worktree, commonDir, gitDir, workTree } = found;
  if (!gitDir || !workTree) return worktreeMissing(worktree);
  const inside = await PinnedGit.inFamily(commonDir, GIT_SECONDS).inWorkTree({
    gitDir,
    workTree,
  });
  const { git, tips } = await seeingServer(repo, inside, worktree);
  const head = await git.run('rev-parse', '--verify', 'HEAD');
  const base = tips.get(worktree.base) ?? (await git.commitAt(worktree.base));
  const counts = base && (await git.run('rev-list', '--left-right', '--count', `${head}...${base}`, '--'));
  const [ahead = null, behind = null] = counts ? counts.split('\t').map(Number) : [];
  const { modified, untracked } = await readDirt(git);
  return {
    head,
    checkedOut: (await currentBranch(git))?.replace('refs/heads/', '') ?? null,
    unfinished: unfinishedCommand(gitDir) ?? null,
    modified: modified.length,
    untracked: untracked.length,
    ahead,
    behind,
    unlanded: base && ahead ? (await commitsOnlyIn(repo, git, [head], [base], { landed: true })).length : ahead,
  };
}
