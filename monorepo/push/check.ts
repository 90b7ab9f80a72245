import type { StoredCommit } from '../../core/commit';
import { EMPTY_TREE, ZERO, type Oid } from '../../core/oid';
import { namesOf, type RepoPath } from '../../core/paths';
import type { Chain } from '../../core/provenance';
import { mergeCommit, notFastForward, tooManyCommits } from '../../core/push';
import type { PushChange, PushRequest } from '../../core/queue';
import { isRefusal, refusal, type Refusal } from '../../core/refusal';
import type { Operation } from '../../db/operations';
import type { Db } from '../../db/sql';
import { findView, readRoot, wasRemovedSince } from '../../db/views';
import { readBrief, readCommit } from '../../git/commit';
import { MissingObjectError, type ObjectReader } from '../../git/object';
import { subtreeAt } from '../../git/tree-paths';
import type { Monorepo } from '../monorepo';
import { studyReplacement } from '../policy/study';
import { inspectChange } from './inspect';
import { missingObject, surveyChange } from './survey';

/** Refuses a pushed id that names something else than a commit, without reading it: it may be a large file. */
export async function judgeTip(store: Monorepo['store'], id: Oid): Promise<Refusal | undefined> {
  const [info] = await store.info([id]);
  if (!info || info.type === 'commit') return undefined;
  const commit = info.type === 'tag' ? `'${id}^{commit}'` : 'HEAD';
  const hint = `Push a commit: git push origin ${commit}:refs/heads/main`;
  return refusal('MISSING_OBJECTS', `${id} is a ${info.type} of ${info.size} bytes, not a commit.`, hint);
}

/** The commits from the old id to the new, whatever the server held before, so that a retry counts the same. */
export async function readChain(
  objects: ObjectReader,
  path: RepoPath,
  { oldId, newId }: PushRequest,
  limit: number,
): Promise<Chain | Refusal> {
  const tip = await readCommit(objects, newId);
  const commits: StoredCommit[] = [];
  for (let id = newId; id !== oldId;) {
    if (id === ZERO) return notFastForward(path);
    if (commits.length === limit) return tooManyCommits(path, oldId, limit);
    const commit = await readBrief(objects, id);
    if (commit.parents.length > 1) return mergeCommit(path, oldId, id);
    commits.push(commit);
    id = commit.parents[0] ?? ZERO;
  }
  return { path, oldId, commits: commits.reverse(), tip };
}

/** Checks a push before it is queued (B0). It holds no lock, so only the landing can decide that the base is stale. */
export async function checkPush(
  repo: Monorepo,
  { path, request }: Operation<PushRequest>,
  signal: AbortSignal,
): Promise<PushChange | Refusal> {
  const { store, settings } = repo;
  try {
    const chain = await readChain(store, path, request, settings.limits.pushCommits);
    if (isRefusal(chain)) return (await descends(store, request)) ? chain : notFastForward(path);
    const before = request.oldId === ZERO ? EMPTY_TREE : (await readCommit(store, request.oldId)).tree;
    const change = { path, before, after: chain.tip.tree, commits: chain.commits };
    const warnings = (await surveyChange(store, change)) ?? (await inspectChange(repo, change));
    if (isRefusal(warnings)) return warnings;
    await studyReplacement(repo, { path, after: chain.tip.tree, commits: chain.commits.map(({ id }) => id) }, signal);
    return { type: 'push', ...request, count: chain.commits.length, warnings };
  } catch (error) {
    if (error instanceof MissingObjectError) return missingObject(error.message);
    throw error;
  }
}

/** A forced push walks past its old id into landed history, where it may meet a merge or the limit first. */
export async function descends(store: Monorepo['store'], { oldId, newId }: PushRequest): Promise<boolean> {
  return oldId === ZERO || (await store.tryGit(['merge-base', '--is-ancestor', oldId, newId])).exitCode === 0;
}

/** Whether a repeated push may get the first one's success: only if the directory has not been deleted since. */
export async function landingStands(
  { store }: Monorepo,
  db: Db,
  { kind, path, verdict, finishedAt }: Operation,
): Promise<boolean> {
  if (verdict?.state !== 'done' || !finishedAt || (await wasRemovedSince(db, path, finishedAt))) return false;
  const view = await findView(db, path);
  // A directory that has been emptied since can take the same import again.
  if (view && (kind !== 'import' || view.commit === verdict.landedCommit)) return true;
  return (await subtreeAt(store, (await readRoot(db)).tree, namesOf(path))) !== EMPTY_TREE;
}
