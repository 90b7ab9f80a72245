import { dirname } from 'node:path';
import type { Oid } from '../../core/oid';
import type { Done } from '../../core/operations';
import { isRefusal, refusal, type Refusal } from '../../core/refusal';
import { shellWord, toBytes } from '../../core/text';
import { denyWorktree, someOf, worktreeHeld, worktreeRetiring, type UseRequest } from '../../core/worktrees';
import { findWorktreeAt, type Worktree } from '../../db/worktrees';
import { GitError } from '../../git/process';
import type { PinnedGit } from '../../git/worktrees/pinned-git';
import { isSame, type Checkout, type Pin } from '../../git/worktrees/pins';
import { currentBranch, holds, listWorktrees, readDirt, unfinishedCommand, type Dirt } from '../../git/worktrees/state';
import { failpoint } from '../../runtime/failpoints';
import { resolveBase } from './clone';
import { authoriseUse, locate, worktreeMissing, type Found } from './entry';
import type { GatedChange, Turn } from './gate';
import { claimManagedRoot, openCheckout } from './roots';

type Merging = Turn<UseRequest, Found>;
type Merged = Omit<Done, 'state'> | Refusal;

const MERGE_FLAGS = ['--quiet', '--ff', '--no-edit', '--no-stat', '--no-log', '--no-autostash', '--strategy=ort'];
const shortName = (ref: string): string => ref.replace(/^refs\/(heads|remotes|tags)\//, '');

/** Merges the base into the worktree. */
export const update: GatedChange<UseRequest, Found> = {
  authorise: authoriseUse,
  async make(turn) {
    const { worktree, gitDir, workTree } = turn.site;
    const refused = await checkUsable(turn);
    if (refused) return refused;
    if (!gitDir || !workTree) return worktreeMissing(worktree);
    const base = await resolveBase(turn.repo, turn.git, worktree.path, worktree.base);
    if (isRefusal(base)) return base;
    const merged = await mergeInto(turn, { gitDir, workTree }, `refs/heads/${worktree.branch}`, base);
    return isRefusal(merged) ? merged : { ...merged, notes: base.notes };
  },
};

/** Merges the worktree's branch into its base. */
export const merge: GatedChange<UseRequest, Found> = {
  authorise: authoriseUse,
  async make(turn) {
    const { worktree } = turn.site;
    const refused = await checkUsable(turn);
    if (refused) return refused;
    const name = `refs/heads/${worktree.branch}`;
    const [commit, baseTip] = [await turn.git.commitAt(name), await turn.git.commitAt(worktree.base)];
    if (!commit) return worktreeMissing(worktree);
    if (!worktree.base.startsWith('refs/heads/') || !baseTip) {
      return refusal(
        'BASE_NOT_LOCAL',
        `The base, ${shortName(worktree.base)}, is not a branch of this repository.`,
        `Offer the work to the server: trunkline worktree land ${worktree.id}`,
      );
    }
    const checkout = await checkoutOfBase(turn);
    if (isRefusal(checkout)) return checkout;
    return checkout ? mergeInto(turn, checkout, worktree.base, { name, commit }) : fastForward(turn, baseTip, commit);
  },
};

function obstacleIn({ operation }: Merging, worktree: Worktree): Refusal | undefined {
  if (worktree.state !== 'active') return worktreeRetiring(worktree.id);
  return worktree.isHeld && worktree.holder !== operation.request.holder ? worktreeHeld(worktree) : undefined;
}

async function checkUsable(turn: Merging): Promise<Refusal | undefined> {
  const { worktree, commonDir } = turn.site;
  const managed = await claimManagedRoot(turn.pins, dirname(worktree.directory), commonDir);
  return isRefusal(managed) ? managed : obstacleIn(turn, worktree);
}

/** The checkout that is on the base, if any is. Merging changes its files, so it is authorised too. */
async function checkoutOfBase(turn: Merging): Promise<Omit<Checkout, 'commonDir'> | Refusal | undefined> {
  const { repo, git, pins, requester, site } = turn;
  const { base, family, host } = site.worktree;
  const listed = (await listWorktrees(git)).find(({ branch }) => branch === base);
  if (!listed) return undefined;
  const other = await findWorktreeAt(repo.db, host, listed.path);
  if (other) {
    const found =
      denyWorktree(requester, other.path, other.owner) ?? obstacleIn(turn, other) ?? locate(repo.settings, pins, other);
    if (isRefusal(found)) return found;
    return found.gitDir && found.workTree ? { gitDir: found.gitDir, workTree: found.workTree } : worktreeMissing(other);
  }
  // Git does not know where the checkout of a separate git dir is, and lists the git dir in its place.
  const path = listed.path === family ? (site.worktree.repo ?? family) : listed.path;
  const checkout = openCheckout(repo.settings, pins, path);
  if (isRefusal(checkout) || isSame(checkout.commonDir, site.commonDir)) return checkout;
  return refusal('DIRECTORY_REPLACED', `${path} is now a checkout of another repository.`, 'Put the first one back.');
}

/** With no checkout there is nowhere to leave a conflict, so the worktree must have the base already. */
async function fastForward({ git, site: { worktree } }: Merging, baseTip: Oid, commit: Oid): Promise<Merged> {
  await failpoint('worktree.merge.resolved');
  const common = await git.ask('merge-base', baseTip, commit);
  if (common === commit) return { result: { merged: commit, head: baseTip } };
  if (common !== baseTip) {
    return refusal(
      'BASE_MOVED',
      `${shortName(worktree.base)} has moved, and is checked out nowhere to merge in. Nothing was changed.`,
      `Merge it into the worktree first: trunkline worktree update ${worktree.id}`,
    );
  }
  await git.run('update-ref', '-m', `merge ${worktree.branch}`, worktree.base, commit, baseTip);
  return { result: { merged: commit, head: commit } };
}

/** Never aborts a merge, not even its own: by then someone may be resolving it. */
async function mergeInto(
  turn: Merging,
  checkout: Omit<Checkout, 'commonDir'>,
  into: string,
  { name, commit }: { name: string; commit: Oid },
): Promise<Merged> {
  await failpoint('worktree.merge.resolved');
  const git = await turn.git.inWorkTree(checkout);
  const where = checkout.workTree.path;
  const inPlace = `git -C ${shellWord(where)}`;
  const unfinished = unfinishedCommand(checkout.gitDir);
  if (unfinished) {
    return refusal('MERGE_IN_PROGRESS', `A ${unfinished} is in progress in ${where}.`, `Finish it: ${inPlace} status`);
  }
  if ((await currentBranch(git)) !== into) {
    const branch = shortName(into);
    return refusal('NOT_ON_BRANCH', `${where} is not on ${branch}.`, `Go back: ${inPlace} switch ${shellWord(branch)}`);
  }
  const dirt = await readDirt(git);
  const inTheWay = [...dirt.modified, ...(await wouldOverwrite(git, checkout.workTree, dirt, commit))];
  if (inTheWay.length > 0) return unsavedWork(where, inTheWay);
  const result = await git.try(
    'merge',
    ...MERGE_FLAGS,
    `--message=Merge ${shortName(name)} into ${shortName(into)}`,
    commit,
  );
  await failpoint('worktree.merge.merged');
  if (result.exitCode === 0)
    return { result: { merged: commit, head: await git.run('rev-parse', '--verify', 'HEAD') } };
  // Only the merge itself finds out that a file follows a renamed directory, to where an untracked one lies.
  const [, listed] = /untracked working tree files would be .*\n((?:\t.*\n)+)/.exec(result.stderr) ?? [];
  if (listed) return unsavedWork(where, toBytes(listed).trim().split('\n\t'));
  if (!unfinishedCommand(checkout.gitDir)) throw new GitError('merge', result);
  return refusal(
    'MERGE_CONFLICT',
    `${shortName(name)} conflicts with ${shortName(into)} in: ${someOf((await readDirt(git)).conflicted)}. ` +
      `The merge is left as it stands in ${where}.`,
    `Resolve the files, git add them, and then: ${inPlace} commit --no-edit`,
    `Or give up, discarding whatever has been resolved: ${inPlace} merge --abort`,
  );
}

/** The files that git does not track and the merge would write over, or needs the place of. */
async function wouldOverwrite(git: PinnedGit, workTree: Pin, dirt: Dirt, commit: Oid): Promise<string[]> {
  const names = new Set([...dirt.untracked, ...dirt.ignored]);
  if (names.size === 0) return [];
  const parents = new Set([...names].flatMap(directoriesAbove));
  const flags = ['-z', '--name-only', '--no-renames', '--diff-filter=d'];
  return (await git.records('diff', ...flags, `HEAD...${commit}`, '--')).filter((name) => {
    const above = directoriesAbove(name);
    const isUntracked = [name, ...above].some((path) => names.has(path) || names.has(`${path}/`));
    // A file may be where the merge needs a directory, or a directory with such files where it needs a file.
    return parents.has(name) || (isUntracked && (holds(workTree, name) || above.some((path) => names.has(path))));
  });
}

function directoriesAbove(name: string): string[] {
  return [...name.matchAll(/\//g)].map(({ index }) => name.slice(0, index));
}

function unsavedWork(where: string, names: string[]): Refusal {
  return refusal(
    'UNSAVED_WORK',
    `Merging could overwrite files in ${where} that are not committed: ${someOf(names)}. Nothing was changed.`,
    `Commit them or move them away: git -C ${shellWord(where)} status --ignored`,
  );
}
