import { deny } from '../../core/access';
import { nameOfBranch, parkedNotes, refusalForBranch } from '../../core/branches';
import { staleRef, type RefUpdate } from '../../core/mounts';
import { ZERO } from '../../core/oid';
import type { Done } from '../../core/operations';
import { PURGED_MEANWHILE } from '../../core/purge';
import type { BranchChange } from '../../core/queue';
import { isRefusal, refusal, type Refusal } from '../../core/refusal';
import { shellWord } from '../../core/text';
import { readAttempt } from '../../db/operations';
import { findPurged } from '../../db/secrets';
import { readBrief } from '../../git/commit';
import { compareRefs, type MountRequest } from '../mounts/refs';
import { passGates } from '../policy/gates';
import { candidateRoot, refuseIfMoved } from '../queue/advance';
import type { Landing } from '../queue/round';
import { advanceBranch, onBranch } from './protected';
import { judgeRefsPushed } from './record';
import { isBranch, isCut, readStanding } from './rules';
import { saveRefs } from './save';

const RULES_CHANGED = refusal(
  'POLICY_CHANGED',
  'Which branches are protected has changed since this push was checked.',
  'Run the same command again.',
);

/** Lands a push of branches and tags: all of its refs or none. */
export async function landBranches(landing: Landing<BranchChange>): Promise<Done | Refusal> {
  const { repo, tx, row, requester } = landing;
  const { path, change } = row;
  const push = await readAttempt<MountRequest>(tx, row);
  const { updates } = push.request;
  const standing = await readStanding(tx, path, updates);
  const refused =
    (await refuseIfMoved(landing)) ??
    (await judgeRefsPushed(repo, tx, standing, { path, requester, commands: updates }, change.forced));
  if (refused) return refused;
  if (change.branch !== undefined) {
    const landed = await landDirect(landing, change.branch, updates[0] as RefUpdate);
    return isRefusal(landed) ? refusalForBranch(change.branch, landed) : landed;
  }
  const stale = await compareRefs(tx, push);
  if (stale) return stale;
  const pushed = updates.filter((one) => isBranch(one) && one.newId !== ZERO);
  const isAsChecked = (one: RefUpdate): boolean =>
    isCut(standing, one) === one.ref in change.startRoots && !standing.existing.get(one.ref)?.isProtected;
  if (!pushed.every(isAsChecked)) return RULES_CHANGED;

  const starts = Object.values(change.startRoots);
  if (starts.length > 0 && (await findPurged(tx, starts)).length > 0) return PURGED_MEANWHILE;
  await saveRefs(landing, updates, change);
  const [parked, cut] = [pushed.find((one) => !isCut(standing, one)), pushed.find((one) => isCut(standing, one))];
  const notes = parked ? parkedNotes(nameOfBranch(parked.ref), parked.newId) : [];
  return { state: 'done', notes: cut ? [...notes, cutNote(nameOfBranch(cut.ref))] : notes };
}

const cutNote = (name: string): string =>
  `${name} is protected. To propose a change to it: git push origin ${shellWord(`HEAD:refs/for/${name}`)}`;

/** A direct push to a protected branch, whose commits stay as they are. */
async function landDirect(
  landing: Landing<BranchChange>,
  name: string,
  { ref, oldId, newId }: RefUpdate,
): Promise<Done | Refusal> {
  const { repo, row, requester, drafts } = landing;
  const { commits = [], warnings = [], fence } = row.change;
  const on = deny(requester, 'push', row.path) ?? (await onBranch(landing, name));
  if (isRefusal(on)) return on;
  if (on.branch?.commit !== oldId) return staleRef(ref);
  // The gateway proposes such a push, unless the branch was made while it was on its way.
  if (repo.settings.pushPolicy === 'review') return RULES_CHANGED;
  if (commits.length === 0) return { state: 'done', landedCommit: newId };
  const rootTree = await candidateRoot(on, (await readBrief(drafts, newId)).tree);
  if (isRefusal(rootTree)) return rootTree;
  const gated = await passGates(on, { rootTree, head: newId, commits, fence });
  return gated.refusal ?? { ...advanceBranch(on, on.branch, newId, commits), notes: [...warnings, ...gated.warnings] };
}
