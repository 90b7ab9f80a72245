import { existsSync, realpathSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import type { Oid } from '../../core/oid';
import type { RepoPath } from '../../core/paths';
import { refusal, type Refusal } from '../../core/refusal';
import { GitError } from '../../git/process';
import type { PinnedGit } from '../../git/worktrees/pinned-git';
import type { Monorepo } from '../../monorepo/monorepo';
import { fetchFrom, refreshClone, trackingRef } from './clone';
import { rootOf } from './roots';

export interface Base {
  /** A full ref name, or a commit id. */
  name: string;
  commit: Oid;
  notes: string[];
}

/** Fetches the base, and fixes its commit. With none given it is the directory's main, or the checkout's HEAD. */
export async function resolveBase(
  repo: Monorepo,
  git: PinnedGit,
  path: RepoPath | null,
  given: string | undefined,
): Promise<Base | Refusal> {
  if (path === null) {
    const notes = await fetchBriefly(repo, git, given ?? '');
    const base = await lookUp(git, given ?? 'HEAD');
    return base ? { ...base, notes } : baseNotFound(given ?? 'HEAD');
  }
  const main = await refreshClone(repo, git, path);
  // The clone has no branches of the server's own, so `main` means `origin/main`.
  for (const name of given ? [trackingRef(`refs/heads/${given}`), given] : [main]) {
    const base = await lookUp(git, name);
    if (base) return { ...base, notes: [] };
  }
  return baseNotFound(given ?? main);
}

async function lookUp(git: PinnedGit, revision: string): Promise<Omit<Base, 'notes'> | undefined> {
  const { exitCode, stdout } = await git.try(
    'rev-parse',
    `${revision}^{commit}`,
    '--symbolic-full-name',
    revision,
    '--',
  );
  const [commit = '', name = ''] = stdout.toString().split('\n');
  return exitCode === 0 ? { commit, name: name.startsWith('refs/') ? name : commit } : undefined;
}

function baseNotFound(base: string): Refusal {
  return refusal('BASE_NOT_FOUND', `There is no commit at ${base}.`, 'Name a branch, a tag or a commit with --base.');
}

/** If the base is a remote's branch, fetches it. A failure is only a note: the last fetch will do. */
async function fetchBriefly({ settings }: Monorepo, git: PinnedGit, base: string): Promise<string[]> {
  const [, remote = '', branch] = /^(?:refs\/remotes\/)?([^/]+)\/([^~^]+)$/.exec(base) ?? [];
  const url = branch && (await git.run('ls-remote', '--get-url', '--', remote));
  if (!url || url === remote) return [];
  const stale = `${remote}/${branch} was not fetched, and may be out of date`;
  const local = url.replace(/^file:\/\//, '');
  const isInRoots = isAbsolute(local) && existsSync(local) && rootOf(settings, realpathSync(local));
  if (!isInRoots && !/^https?:\/\//.test(url)) return [`${stale}: it is neither on HTTP nor under a worktree root.`];
  try {
    const brief = git.with({ timeoutSeconds: settings.worktrees.fetchSeconds });
    await fetchFrom(brief, remote, `+refs/heads/${branch}:refs/remotes/${remote}/${branch}`);
    return [];
  } catch (error) {
    if (!(error instanceof GitError)) throw error;
    // Git's own message may quote a URL that holds a password.
    return [`${stale}. To see why: git fetch ${remote}`];
  }
}
