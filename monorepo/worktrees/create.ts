import { readdirSync, rmSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { isRefusal, refusal, type Refusal } from '../../core/refusal';
import { shellWord } from '../../core/text';
import { denyWorktree, someOf, worktreeArchived, type CreateRequest } from '../../core/worktrees';
import {
  deleteJournal,
  findWorktree,
  findWorktreeAt,
  insertPrepared,
  moveState,
  type Worktree,
} from '../../db/worktrees';
import type { PinnedGit } from '../../git/worktrees/pinned-git';
import type { Pin } from '../../git/worktrees/pins';
import { holds, listWorktrees, readDirt } from '../../git/worktrees/state';
import { failpoint } from '../../runtime/failpoints';
import { createOnce } from '../../runtime/files';
import { CLONE, openClone, resolveBase, setOrigin, setUpstream } from './clone';
import { deleteBranch, findEntry, ID_FILE, openWorkTree } from './entry';
import type { GatedChange, Site, Turn } from './gate';
import { claimManagedRoot, managedRootIn, openCheckout, rootOf } from './roots';

type Creating = Turn<CreateRequest, Site>;

export const create: GatedChange<CreateRequest, Site> = {
  async authorise({ repo, operation: { path, request }, requester, pins }) {
    const denied = denyWorktree(requester, request.repo ? null : path);
    if (denied) return denied;
    if (!request.repo) {
      const commonDir = await openClone(repo, pins, path);
      return isRefusal(commonDir) ? commonDir : { commonDir };
    }
    const checkout = openCheckout(repo.settings, pins, request.repo);
    if (isRefusal(checkout) || basename(checkout.commonDir.path) !== CLONE) return checkout;
    return refusal(
      'NOT_A_CHECKOUT',
      `${request.repo} is a worktree of a monorepo directory.`,
      'Name that directory: trunkline worktree create NAME --path PATH --base BRANCH',
    );
  },

  async make(turn) {
    const managed = await claimManagedRoot(turn.pins, managedRootOf(turn), turn.site.commonDir);
    if (isRefusal(managed)) return managed;
    const journal = await findWorktree(turn.repo.db, turn.operation.operationId);
    if (journal?.state === 'archived') return worktreeArchived(journal.id);
    const isUnderWay = journal && (journal.state === 'active' || !(await clearLeftovers(turn, managed, journal)));
    const begun = isUnderWay ? { worktree: journal, notes: [] } : await begin(turn, managed);
    if (isRefusal(begun)) return begun;
    const { worktree, notes } = begun;
    return (
      (await finish(turn, worktree)) ?? { notes, result: { worktreeId: worktree.id, directory: worktree.directory } }
    );
  },
};

function managedRootOf({ repo, operation, site: { commonDir } }: Creating): string {
  if (!operation.request.repo) return dirname(commonDir.path);
  const label = commonDir.path.replace(/\/?\.git$/, '');
  return managedRootIn(rootOf(repo.settings, commonDir.path) ?? '', label, [commonDir.path]);
}

/** Chooses the commit, the branch and the directory, journals them, and has git make its entry. */
async function begin(turn: Creating, managed: Pin): Promise<{ worktree: Worktree; notes: string[] } | Refusal> {
  const { repo, git, site, operation } = turn;
  const { name, host, serverUrl } = operation.request;
  const path = operation.request.repo ? null : operation.path;
  if (path) await setOrigin(git, serverUrl, path);
  const [base, taken] = await Promise.all([
    resolveBase(repo, site.gitDir ? git.inGitDir(site.gitDir) : git, path, operation.request.base),
    whatTakes(turn, managed, name),
  ]);
  if (isRefusal(base)) return base;
  if (taken)
    return refusal('NAME_TAKEN', `${taken} exists already.`, 'Choose another name, or see: trunkline worktree list');

  await failpoint('worktree.create.resolved');
  const worktree = await insertPrepared(repo.db, {
    ...{ id: operation.operationId, owner: operation.requester, host, path, repo: operation.request.repo ?? null },
    ...{ family: site.commonDir.path, directory: join(managed.path, name), branch: name },
    ...{ base: base.name, baseCommit: base.commit },
  });
  await failpoint('worktree.create.prepared');
  // The files come later, once the settings that apply inside the new worktree can be read and made harmless.
  const flags = ['--quiet', '--no-checkout', '--no-track', '--lock', `--reason=${worktree.id}`, '-b', name];
  await git.run('worktree', 'add', ...flags, '--', `${managed.via}/${name}`, base.commit);
  await failpoint('worktree.create.linked');
  return { worktree, notes: base.notes };
}

async function whatTakes(turn: Creating, managed: Pin, name: string): Promise<string | undefined> {
  const directory = join(managed.path, name);
  const other = await findWorktreeAt(turn.repo.db, turn.operation.request.host, directory);
  const isJournal = other?.state === 'prepared' || other?.state === 'added';
  if (other && !(isJournal && (await clearLeftovers(turn, managed, other)))) return `A worktree named ${name}`;
  if (holds(managed, name)) return directory;
  const [branch] = await turn.git.lines('for-each-ref', '--count=1', '--format=%(refname:short)', `refs/heads/${name}`);
  if (branch) return `The branch ${branch}`;
  // Git would make the branch first, and only then refuse a directory that it still lists.
  const isListed = holds(turn.site.commonDir, `worktrees/${name}`) && (await isInList(turn, directory));
  return isListed ? `Git's entry for ${directory}` : undefined;
}

async function isInList({ git }: Creating, directory: string): Promise<boolean> {
  return (await listWorktrees(git)).some(({ path }) => path === directory);
}

/** Forgets an unfinished create whose directory and entry are both gone. Only one that claimed its branch deletes it. */
async function clearLeftovers(turn: Creating, managed: Pin, journal: Worktree): Promise<boolean> {
  const { id, state, branch, directory, baseCommit } = journal;
  if (holds(managed, branch) || (await isInList(turn, directory))) return false;
  if (!(await deleteBranch(turn.git, branch, state === 'added' ? baseCommit : undefined))) return false;
  await deleteJournal(turn.repo.db, id);
  return true;
}

/** Takes a create from git's entry to the end, whether this try made that entry or one that was cut short did. */
async function finish(turn: Creating, worktree: Worktree): Promise<Refusal | undefined> {
  const { repo, git, pins, site } = turn;
  const { id, directory, branch, baseCommit } = worktree;
  const gitDir = findEntry(pins, site.commonDir, 'locked', id);
  if (worktree.state !== 'active') {
    const workTree = gitDir && openWorkTree(pins, directory, gitDir);
    if (!gitDir || !workTree) return unproven(worktree, 'git has no worktree there that is locked in its name');
    const [listed, inside] = await Promise.all([listWorktrees(git), git.inWorkTree({ gitDir, workTree })]);
    const row = listed.find(({ path }) => path === directory);
    if (row?.branch !== `refs/heads/${branch}` || row.head !== baseCommit) {
      return unproven(worktree, `it is no longer on ${branch} at ${baseCommit}`);
    }
    const differing = worktree.state === 'prepared' ? await checkOut(inside, gitDir, workTree) : [];
    if (differing.length > 0) return unproven(worktree, `these files differ from the commit: ${someOf(differing)}`);
    if (worktree.path) await setUpstream(git, branch, worktree.base);
    await createOnce(`${gitDir.via}/${ID_FILE}`, `${id}\n`);
    await failpoint('worktree.create.verified');
    await moveState(repo.db, id, 'prepared', 'added');
    await failpoint('worktree.create.added');
    await moveState(repo.db, id, 'added', 'active');
    await failpoint('worktree.create.registered');
  }
  if (gitDir) rmSync(`${gitDir.via}/locked`);
}

/** Writes the files. If some are there already it adds only the missing ones, and gives those that differ. */
async function checkOut(git: PinnedGit, gitDir: Pin, workTree: Pin): Promise<string[]> {
  // The family's lock shows that the git which left this has gone.
  rmSync(`${gitDir.via}/index.lock`, { force: true });
  if (readdirSync(workTree.via).length === 1) {
    await git.run('reset', '--quiet', '--hard', '--no-recurse-submodules');
    return [];
  }
  if (!holds(gitDir, 'index')) await git.run('read-tree', 'HEAD');
  await git.try('checkout-index', '--all', '--quiet', '--index');
  return (await readDirt(git)).modified;
}

function unproven({ family, directory, branch }: Worktree, why: string): Refusal {
  const git = `git -C ${shellWord(family)}`;
  return refusal(
    'OUTCOME_UNPROVEN',
    `Making ${directory} was interrupted, and cannot be finished: ${why}. Everything was left as it is.`,
    `Look at the directory, the branch ${branch} and: ${git} worktree list`,
    `To discard the directory and all that is in it: ${git} worktree remove --force --force ${shellWord(directory)}`,
    `To delete the branch, if it is merged: ${git} branch --delete ${branch}`,
    'Then send the request again. Or leave them, and use another name.',
  );
}
