import { commitOutOfScope, outOfScope, tokenRevoked, type Requester } from '../../core/access';
import { nameOfBranch, neverRewritten, refusalForBranch, type Branch } from '../../core/branches';
import type { StoredCommit } from '../../core/commit';
import { EMPTY_TREE, ZERO, type Oid } from '../../core/oid';
import type { RepoPath } from '../../core/paths';
import type { RefCommand } from '../../core/push';
import type { BranchChange } from '../../core/queue';
import { isRefusal, overLimit, refusal, type Refusal } from '../../core/refusal';
import { shellWord } from '../../core/text';
import { insertPushers } from '../../db/proposals/reviews';
import { findValidTokens } from '../../db/tokens';
import { readBrief } from '../../git/commit';
import { MissingObjectError } from '../../git/object';
import type { ObjectStore } from '../../git/store';
import type { Monorepo } from '../monorepo';
import { compareRefs, type MountPush } from '../mounts/refs';
import { changeOutside, commitOutside } from '../policy/scope';
import { studyAhead } from '../policy/study';
import { descends, readChain } from '../push/check';
import { inspectChange } from '../push/inspect';
import { missingObject, surveyChange } from '../push/survey';
import { checkPushedTags } from '../tags/pushed';
import { landedTips } from '../views/refs';
import { judgeRefsPushed } from './record';
import { isBranch, isCut, readStanding } from './rules';
import { findStartRoot } from './start';

/** Checks a push of branches and tags before it is queued (B0): all that takes a walk through commits or trees. */
export async function checkBranches(
  repo: Monorepo,
  push: MountPush,
  signal: AbortSignal,
): Promise<BranchChange | Refusal> {
  try {
    return await checkEach(repo, push, signal);
  } catch (error) {
    if (error instanceof MissingObjectError) return missingObject(error.message);
    throw error;
  }
}

async function checkEach(repo: Monorepo, push: MountPush, signal: AbortSignal): Promise<BranchChange | Refusal> {
  const { db, store } = repo;
  const { path } = push;
  const { updates, fence } = push.request;
  const [[requester], standing, landed] = await Promise.all([
    findValidTokens(db, [push.requester]),
    readStanding(db, path, updates),
    landedTips(repo, path),
  ]);
  if (!requester) return tokenRevoked(push.requester);
  // Comparing now as well as at the landing shows that each old id is a commit whose history is whole.
  const refused =
    (await judgeRefsPushed(repo, db, standing, { path, requester, commands: updates })) ??
    (await compareRefs(db, push)) ??
    (await checkPushedTags(repo, path, updates));
  if (refused) return refused;

  const change: BranchChange = { type: 'branch', forced: [], startRoots: {} };
  for (const update of updates.filter((one) => isBranch(one) && one.newId !== ZERO)) {
    signal.throwIfAborted();
    const branch = standing.existing.get(update.ref);
    if (branch?.isProtected) {
      const direct = await checkDirect(repo, branch, update, signal);
      return isRefusal(direct) ? direct : { ...change, ...direct, fence };
    }
    if (!branch && landed.length === 0) return noDirectory(path);
    if (isCut(standing, update)) {
      const startRoot = await findStartRoot(repo, path, update.newId);
      if (!startRoot) return notOnMain(path, update);
      change.startRoots[update.ref] = startRoot;
      continue;
    }
    if (!(await descends(store, update))) change.forced.push(update.ref);
    const unfit = await checkOrdinary(repo, path, requester, update, landed);
    if (unfit) return unfit;
  }
  return change;
}

/** The commits that the push adds are whole, within the limits, and change only what their pusher may. */
async function checkOrdinary(
  { db, store, settings }: Monorepo,
  path: RepoPath,
  pusher: Requester,
  { oldId, newId }: RefCommand,
  landed: Oid[],
): Promise<Refusal | undefined> {
  const known = oldId === ZERO ? landed : [...landed, oldId];
  if (landed.includes(newId)) return undefined;
  const limit = settings.limits.proposalCommits;
  const revisions = [newId, ...known.map((id) => `^${id}`)].join('\n');
  const listing = await store.tryGit(
    ['rev-list', `--max-count=${limit + 1}`, '--topo-order', '--reverse', '--stdin'],
    {},
    revisions,
  );
  if (listing.exitCode !== 0) return missingObject('an ancestor is missing');
  const ids = listing.stdout.toString().split('\n').filter(Boolean);
  if (ids.length === 0) return undefined;
  if (ids.length > limit) {
    return overLimit(
      'TOO_MANY_COMMITS',
      'The push adds too many commits',
      'proposalCommits',
      limit,
      'Push it in parts.',
    );
  }

  const commits: StoredCommit[] = [];
  for (const id of ids) commits.push(await readBrief(store, id));
  const [before, after] = [await baseTreeOf(store, newId, known), (await readBrief(store, newId)).tree];
  const refused = await surveyChange(store, { path, before, after, commits });
  if (refused) return refused;
  const outside = await changeOutside(store, pusher.paths, path, before, after);
  // A branch that has just merged main differs from one of its bases by all that main brought.
  if (outside && (await changeOutside(store, pusher.paths, path, await baseTreeOf(store, newId, landed), after))) {
    return outOfScope(pusher, outside);
  }
  const strayed = await commitOutside(store, pusher.paths, path, ids);
  if (strayed) return commitOutOfScope(pusher, strayed);
  // Whoever proposes these commits later, their pusher is an author, and cannot approve them.
  await insertPushers(
    db,
    ids,
    commits.every(({ parents }) => parents.length < 2),
    pusher,
  );
  return undefined;
}

async function baseTreeOf(store: ObjectStore, commit: Oid, others: Oid[]): Promise<Oid> {
  const base = (await store.tryGit(['merge-base', commit, ...others])).stdout.toString().trim();
  return base ? (await readBrief(store, base)).tree : EMPTY_TREE;
}

/** A direct push to a protected branch is held to what one to main is. */
async function checkDirect(
  repo: Monorepo,
  branch: Branch,
  update: RefCommand,
  signal: AbortSignal,
): Promise<Pick<BranchChange, 'branch' | 'commits' | 'warnings'> | Refusal> {
  const { db, store, settings } = repo;
  const { path, name } = branch;
  if (!(await descends(store, update))) return neverRewritten(branch);
  const chain = await readChain(store, path, update, settings.limits.pushCommits);
  if (isRefusal(chain)) return refusalForBranch(name, chain);
  const edit = { path, before: (await readBrief(store, update.oldId)).tree, after: chain.tip.tree };
  const change = { ...edit, commits: chain.commits };
  const warnings = (await surveyChange(store, change)) ?? (await inspectChange(repo, change));
  if (isRefusal(warnings)) return warnings;
  const commits = chain.commits.map(({ id }) => id);
  await studyAhead(db, store, { ...edit, commits }, signal);
  return { branch: name, commits, warnings };
}

function noDirectory(path: RepoPath): Refusal {
  const message = `There is no directory ${path} yet, so it can have no branch but main.`;
  return refusal('BRANCH_REFUSED', message, 'Make it first: git push origin HEAD:main');
}

function notOnMain(path: RepoPath, { ref, newId }: RefCommand): Refusal {
  const name = nameOfBranch(ref);
  return refusal(
    'COMMIT_NOT_LANDED',
    `A protected branch begins at a commit on the first-parent line of main, and at ${path} ${newId} is not one.`,
    `make it there:     git push origin ${shellWord(`origin/main:refs/heads/${name}`)}`,
    `propose the rest:  git push origin ${shellWord(`HEAD:refs/for/${name}`)}`,
  );
}
