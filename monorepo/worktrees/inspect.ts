import type { Oid } from '../../core/oid';
import { isRefusal, type Refusal } from '../../core/refusal';
import { oneLine } from '../../core/text';
import type { Inspected, WorktreeStatus } from '../../core/worktrees';
import { findPushedCommits, readWorktree, type Worktree } from '../../db/worktrees';
import { LfsStore } from '../../git/lfs-store';
import { PinnedGit } from '../../git/worktrees/pinned-git';
import { withPins, type Pins } from '../../git/worktrees/pins';
import { currentBranch, readDirt, unfinishedCommand } from '../../git/worktrees/state';
import { messageOf } from '../../runtime/files';
import { Turns } from '../../runtime/turns';
import type { Monorepo } from '../monorepo';
import { servedBranches, trackingRef } from './clone';
import { locate, worktreeMissing } from './entry';

const inspecting = new Turns({ name: 'inspections', atOnce: 4 });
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
  return Promise.all(ids.map((id) => inspecting.run(() => inspectOne(id))));
}

async function inspect(repo: Monorepo, pins: Pins, id: string): Promise<WorktreeStatus | Refusal> {
  const found = locate(repo.settings, pins, await readWorktree(repo.db, id));
  if (isRefusal(found)) return found;
  const { worktree, commonDir, gitDir, workTree } = found;
  if (!gitDir || !workTree) return worktreeMissing(worktree);
  const options = { timeoutSeconds: GIT_SECONDS, lfsDir: new LfsStore(repo.store).directory };
  const inside = await PinnedGit.inFamily(commonDir, options).inWorkTree({ gitDir, workTree });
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

/** Lets git compare a monorepo directory's worktree with the server's branches as they are now, with no fetch. */
export async function seeingServer(
  repo: Monorepo,
  git: PinnedGit,
  { path }: Worktree,
): Promise<{ git: PinnedGit; tips: Map<string, Oid> }> {
  if (path === null) return { git, tips: new Map() };
  const { refs } = await servedBranches(repo, path);
  return {
    git: git.with({ env: { GIT_ALTERNATE_OBJECT_DIRECTORIES: JSON.stringify(repo.store.objectsDir) } }),
    tips: new Map(refs.map(({ name, id }) => [trackingRef(name), id])),
  };
}

/**
 * The commits that `tips` have and `elsewhere` has not, less those that reached the server: a squash leaves them off
 * every branch, and a checkout may not have fetched since. With `landed`, a proposal that is still open does not count.
 */
export async function commitsOnlyIn(
  { db }: Monorepo,
  git: PinnedGit,
  tips: Oid[],
  elsewhere: string[],
  { landed }: { landed: boolean },
): Promise<Oid[]> {
  const walk = (more: Oid[]): Promise<Oid[]> => git.lines('rev-list', ...tips, '--not', ...more, ...elsewhere, '--');
  const commits = tips.length > 0 ? await walk([]) : [];
  const pushed = (await findPushedCommits(db, commits)).filter((found) => found.landed || !landed);
  return pushed.length === 0 ? commits : walk(pushed.map(({ commit }) => commit));
}
