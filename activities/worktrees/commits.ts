import type { Oid } from '../../core/oid';
import { findPushedCommits, type Worktree } from '../../db/worktrees';
import type { PinnedGit } from '../../git/worktrees/pinned-git';
import type { Monorepo } from '../../monorepo/monorepo';
import { servedBranches, trackingRef } from './clone';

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
