import { randomUUID } from 'node:crypto';
import { existsSync, realpathSync } from 'node:fs';
import { mkdir, rename, rm, writeFile } from 'node:fs/promises';
import { isAbsolute, join } from 'node:path';
import { CHECKOUT_HELPER, helperKey } from '../../core/credentials';
import type { Oid } from '../../core/oid';
import { urlPathOf, type RepoPath } from '../../core/paths';
import { isRefusal, refusal, type Refusal } from '../../core/refusal';
import { fromBytes } from '../../core/text';
import { GitError, runGit } from '../../git/process';
import { withRefs, type RefList } from '../../git/refs';
import type { PinnedGit } from '../../git/worktrees/pinned-git';
import type { Pin, Pins } from '../../git/worktrees/pins';
import { hasCode } from '../../runtime/files';
import type { Monorepo } from '../monorepo';
import { refsOf } from '../views/refs';
import { homeRoot, managedRootIn, openOwnDirectory, rootOf } from './roots';

/** In a managed root: the bare clone that a monorepo directory's worktrees share. */
export const CLONE = '.clone';
const HEADS = 'refs/heads/';
const TRACKING = 'refs/remotes/origin/';
const REFSPEC = `+${HEADS}*:${TRACKING}*`;

export function trackingRef(branch: string): string {
  return fromBytes(branch).replace(HEADS, TRACKING);
}

/** The directory's branches on the server now. */
export async function servedBranches(repo: Monorepo, path: RepoPath): Promise<RefList> {
  const { head, refs } = await refsOf(repo, path, [HEADS]);
  return { head, refs: refs.filter(({ name }) => name.startsWith(HEADS)) };
}

/** Opens this host's clone of a monorepo directory. The first time, it makes an empty one. */
export async function openClone(repo: Monorepo, pins: Pins, path: RepoPath): Promise<Pin | Refusal> {
  const { settings, installationId } = repo;
  const managedPath = managedRootIn(homeRoot(settings), path, [installationId, settings.worktrees.host, path]);
  const clonePath = join(managedPath, CLONE);
  if (!existsSync(clonePath)) {
    if ((await servedBranches(repo, path)).refs.length === 0) {
      return refusal(
        'NOT_FOUND',
        `The monorepo has no directory ${path}.`,
        'Push its first commit from a clone of it.',
      );
    }
    const managed = openOwnDirectory(pins, managedPath);
    if (isRefusal(managed)) return managed;
    await initClone(managed);
  }
  return openOwnDirectory(pins, clonePath);
}

/** There is no gate yet to wait at, so the clone appears whole, and of several that race one wins. */
async function initClone(managed: Pin): Promise<void> {
  const draft = `${managed.via}/${CLONE}-${randomUUID()}`;
  try {
    await runGit(['init', '--quiet', '--bare', '--template=', '--initial-branch=main', draft], {});
    await rename(draft, `${managed.via}/${CLONE}`);
  } catch (error) {
    if (!hasCode(error, 'ENOTEMPTY', 'EEXIST')) throw error;
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
}

/** Makes a plain `git push` a proposal and a plain `git pull` a rebase, each with the token of whoever runs it. */
export async function setOrigin(git: PinnedGit, serverUrl: string, path: RepoPath): Promise<void> {
  const url = serverUrl + urlPathOf(path);
  const helper = helperKey(serverUrl);
  const present = await git.settings();
  if (present.get('remote.origin.url') === url && present.get(helper) === CHECKOUT_HELPER) return;
  const wanted = {
    'remote.origin.fetch': REFSPEC,
    'remote.origin.push': 'HEAD:refs/for/main',
    'remote.origin.url': url,
    'pull.rebase': 'true',
    // An empty helper sets aside those of the account.
    [helper]: '',
  };
  for (const [key, value] of Object.entries(wanted)) await git.writing(key).run('config', '--replace-all', key, value);
  await git.writing(helper).run('config', '--add', helper, CHECKOUT_HELPER);
}

/** Tells `git pull` and `git status` which of the server's branches a worktree follows: its base, or else main. */
export async function setUpstream(git: PinnedGit, branch: string, base: string): Promise<void> {
  await git.try(
    'branch',
    '--quiet',
    `--set-upstream-to=${base.startsWith(TRACKING) ? base : `${TRACKING}main`}`,
    branch,
  );
}

/** Fetches straight from the object store, which needs no credential. Gives the ref of the default branch. */
async function refreshClone(repo: Monorepo, git: PinnedGit, path: RepoPath): Promise<string> {
  const [served, known] = await Promise.all([
    servedBranches(repo, path),
    git.lines('for-each-ref', '--format=%(objectname) %(refname)', TRACKING),
  ]);
  const have = new Set(known);
  if (!served.refs.every(({ id, name }) => have.has(`${id} ${trackingRef(name)}`))) {
    await withRefs(repo.store, served, async ({ gitDir }) => {
      await mkdir(join(gitDir, 'objects/info'), { recursive: true });
      await writeFile(join(gitDir, 'objects/info/alternates'), `${repo.store.objectsDir}\n`);
      await fetchFrom(git, gitDir, REFSPEC);
    });
  }
  return trackingRef(served.head);
}

async function fetchFrom(git: PinnedGit, remote: string, refspec: string): Promise<void> {
  const flags = ['--quiet', '--no-tags', '--no-prune', '--no-recurse-submodules', '--no-write-fetch-head', '--refmap='];
  // A partial clone fetches what it lacks with the `uploadpack` that its settings name, which `file` would let run.
  await git
    .with({ env: { GIT_ALLOW_PROTOCOL: 'file:http:https', GIT_NO_LAZY_FETCH: '1' } })
    .run('fetch', ...flags, '--no-auto-gc', '--upload-pack=git-upload-pack', '--', remote, refspec);
}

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
