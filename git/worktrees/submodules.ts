import { readdirSync } from 'node:fs';
import { fromBytes, toBytes, type ByteString } from '../../core/text';
import type { PinnedGit } from './pinned-git';
import { readNote, type Checkout, type Pin, type Pins } from './pins';
import { Surveyor } from './snapshot';
import { holds, readDirt, unfinishedCommand } from './state';

export interface Search {
  pins: Pins;
  scratch: string;
  /** Whether ignored files count as work. */
  withIgnored: boolean;
}

/** The reflog entries of commands that make a commit. */
const MADE_HERE = '^(commit|merge|rebase|cherry-pick|revert|am|pull)';

/**
 * The submodules of a checkout that hold work of their own, at any depth. A submodule has two parts, and both go with
 * the checkout: its files, and its repository under `modules` in the git dir, which stays after `git submodule deinit`.
 */
export async function submodulesWithWork(
  git: PinnedGit,
  checkout: Checkout,
  surveyor: Surveyor,
  search: Search,
): Promise<ByteString[]> {
  const found: ByteString[] = [];
  for (const name of surveyor.filledSubmodules()) {
    const workTree = search.pins.open(`${checkout.workTree.via}/${fromBytes(name)}`);
    const inner = workTree && search.pins.checkoutAt(workTree);
    if (!inner || (await checkoutHasWork(git, inner, search))) found.push(name);
  }
  for (const gitDir of repositoriesIn(search.pins, checkout.gitDir, 'modules')) {
    if (await repositoryHasWork(git, gitDir, gitDir)) found.push(toBytes(gitDir.path));
  }
  return found;
}

async function checkoutHasWork(outer: PinnedGit, checkout: Checkout, search: Search): Promise<boolean> {
  const git = await outer.inRepository(checkout.commonDir).inWorkTree(checkout);
  const surveyor = await Surveyor.of(git, checkout, search.scratch);
  const { modified, untracked, ignored } = await readDirt(git);
  return (
    modified.length + untracked.length + (search.withIgnored ? ignored.length : 0) > 0 ||
    (await surveyor.hiddenChanges()).length > 0 ||
    (await repositoryHasWork(outer, checkout.commonDir, checkout.gitDir)) ||
    (await submodulesWithWork(git, checkout, surveyor, search)).length > 0
  );
}

/** Whether it has a command in progress, worktrees of its own, or a commit that it did not get from a remote. */
async function repositoryHasWork(outer: PinnedGit, commonDir: Pin, gitDir: Pin): Promise<boolean> {
  if (unfinishedCommand(gitDir) || holds(gitDir, 'worktrees')) return true;
  // Its `core.worktree` may name a directory that has gone.
  const git = outer.inRepository(commonDir).with({ env: { GIT_DIR: gitDir.via, GIT_WORK_TREE: gitDir.via } });
  // A commit that no branch of the remote has is fetched by its id.
  const fetched = await git.commitAt('FETCH_HEAD');
  const elsewhere = ['--not', '--remotes', ...(fetched ? [fetched] : [])];
  if (await git.run('rev-list', '--max-count=1', '--all', ...elsewhere, '--tags', '--')) return true;
  // Git does not record which tags were fetched, but the reflog says which commits were made here.
  const tagged = new Set(await git.lines('rev-list', '--tags', ...elsewhere, '--'));
  if (tagged.size === 0) return false;
  const made = await git.lines('rev-list', '--walk-reflogs', '-E', `--grep-reflog=${MADE_HERE}`, 'HEAD', '--');
  return made.some((commit) => tagged.has(commit));
}

/** A submodule's name may have slashes, and its repository may have `modules` of its own. */
function repositoriesIn(pins: Pins, parent: Pin, name: string): Pin[] {
  const directory = pins.open(`${parent.via}/${name}`);
  if (!directory) return [];
  if (readNote(`${directory.via}/HEAD`)) return [directory, ...repositoriesIn(pins, directory, 'modules')];
  const children = readdirSync(directory.via, { withFileTypes: true }).filter((child) => child.isDirectory());
  return children.flatMap((child) => repositoriesIn(pins, directory, child.name));
}
