import { deny, type Requester } from '../../core/access';
import { judgePlaces, judgingPolicies, type Move } from '../../core/moves';
import { EMPTY_TREE, type Oid } from '../../core/oid';
import { isBelow, namesOf } from '../../core/paths';
import { OVERRIDE_DISABLED } from '../../core/proposals/override';
import type { MoveChange, MoveRequest } from '../../core/queue';
import type { Refusal } from '../../core/refusal';
import type { Operation } from '../../db/operations';
import { findPoliciesAround } from '../../db/policy';
import { readRoot } from '../../db/views';
import { subtreeAt } from '../../git/tree-paths';
import type { Monorepo } from '../monorepo';
import { recordOperation, type Recorded } from '../operations/record';
import { keyedIdentity, type Caller } from '../operations/requests';
import { studyUnder, type Edit } from '../policy/study';
import { surveyChange } from '../push/survey';
import { openView } from '../views/open';

export function denyMover({ settings }: Monorepo, requester: Requester, asked: MoveRequest): Refusal | undefined {
  const denied = deny(requester, 'admin', asked.from) ?? deny(requester, 'admin', asked.to);
  if (!denied && asked.override !== undefined && !settings.allowOverride) return OVERRIDE_DISABLED;
  return denied ?? judgePlaces(asked, settings.importDir);
}

export async function recordMove(repo: Monorepo, caller: Caller, request: MoveRequest): Promise<Recorded | Refusal> {
  const operation = { ...keyedIdentity(repo, caller, 'move', request), path: request.from, request };
  const { waitSeconds } = repo.settings.limits;
  return denyMover(repo, caller.requester, request) ?? recordOperation(repo.db, operation, { waitSeconds });
}

/** To the policies that stay, a move removes every file in one place and adds it in another. */
export function editsOf({ from, to }: Move, tree: Oid): Edit[] {
  return [
    { path: from, before: tree, after: EMPTY_TREE, commits: [] },
    { path: to, before: EMPTY_TREE, after: tree, commits: [] },
  ];
}

/** Does what is too slow for the write lock, before the move is queued. */
export async function checkMove(
  repo: Monorepo,
  { request }: Operation<MoveRequest>,
  signal: AbortSignal,
): Promise<MoveChange | Refusal> {
  const { db, store, settings } = repo;
  const { from, to } = request;
  const tree = await subtreeAt(store, (await readRoot(db)).tree, namesOf(from));
  const added = { before: EMPTY_TREE, after: tree };
  let refused = await surveyChange(store, { ...added, path: to });
  // An imported symlink may lead out already, and the move makes that no worse.
  if (refused?.code === 'SYMLINK_ESCAPES' && (await surveyChange(store, { ...added, path: from }))) {
    refused = await surveyChange(store, { ...added, path: to, anySymlink: true });
  }
  if (refused) return refused;
  // The view is what takes the directory's history along.
  if (!isBelow(settings.importDir, from)) await openView(repo, from);
  const policies = judgingPolicies(request, await findPoliciesAround(db, [from, to]));
  for (const edit of editsOf(request, tree)) await studyUnder(db, store, policies, edit, signal);
  return { type: 'move', ...request };
}
