import type { Oid } from '../../core/oid';
import type { RepoPath } from '../../core/paths';
import { sketchOf, stampsOf, type Relative, type Sketch } from '../../core/proposals/identity';
import {
  headChanged,
  noSuchProposal,
  notOwner,
  proposalEnded,
  titleOf,
  type PublicationRequest,
} from '../../core/proposals/rules';
import { MOST_STACKED, planSlots, wouldDrop, wouldLeaveParent, type Plan, type Slot } from '../../core/proposals/slots';
import { lastSuperseded, refuseLateAmend, warnOfLateAmend, wouldGoBack } from '../../core/proposals/waits';
import { isRefusal, type Refusal } from '../../core/refusal';
import type { Operation } from '../../db/operations';
import { findLanded } from '../../db/proposals/lineage';
import type { Head } from '../../db/proposals/proposals';
import { findBorrowed, findKin, findSuperseded, type Kin } from '../../db/proposals/revisions';
import type { Db } from '../../db/sql';
import { readCommit } from '../../git/commit';
import type { ObjectStore } from '../../git/store';
import { inspectChange } from '../push/inspect';
import { surveyChange } from '../push/survey';
import { firstChanges, isAnyLost, treeOf } from './compare';
import { findLateAmend } from './late-amend';

/** One proposal of a push. */
export interface Member {
  head: Head;
  stamps: string[];
  /** The proposal that it updates. With none, it opens one. */
  target?: Kin;
  how?: Slot['how'];
  /** The target's commits that the push does not have, and that have not landed. */
  left: Oid[];
  /** Those of them that were its own. */
  superseded: Oid[];
}

export interface Targets {
  /** Parents first. */
  members: Member[];
  stacked: boolean;
  /** No pushed commit is a merge. */
  isLinear: boolean;
  /** The proposal of another owner that a stack stands on. */
  belowId?: number;
  warnings: string[];
}

type Publication = Pick<Operation<PublicationRequest>, 'path' | 'requester' | 'request'>;

/** Finds the proposals that a verified head updates or opens. It locks none of them. */
export async function findTargets(
  store: ObjectStore,
  db: Db,
  publication: Publication,
  whole: Head,
): Promise<Targets | Refusal> {
  const { path, requester: owner, request } = publication;
  const { topic, proposal: named } = request;
  const sketches = await sketchAll(store, path, whole.commits, () => false);
  const isPlain = sketches.length === 1 && sketches[0]?.changeIds.length === 0;
  const query = { path, owner, named, topic, stamps: stampsOf(sketches), commits: [...whole.commits, whole.head] };
  const kin = await findKin(db, {
    ...query,
    branch: request.branch?.name,
    sole: isPlain ? whole : undefined,
    limit: 2 * MOST_STACKED,
  });
  const own = kin.filter((one) => one.owner === owner && one.stage === 'active').sort((a, b) => a.id - b.id);
  const refused = await denyPush(db, publication, whole, kin, own);
  if (refused) return refused;

  const below = lastBelow(whole, kin, own);
  const plan = await planPush(store, publication, { ...whole, commits: whole.commits.slice(below.count) }, own);
  if (isRefusal(plan)) return plan;
  const isUnclaimed = !request.new && !request.composed && !plan.slots[0]?.target;
  const late = isUnclaimed ? await findLateAmend({ store, db, path, owner }, whole.commits) : undefined;
  // Programs that were written before stacks count on such a push being merged.
  if (late && plan.stacked) return refuseLateAmend(late);
  const members: Member[] = [];
  for (const { commits, target: relative, how } of plan.slots) {
    const target = own.find(({ id }) => id === relative?.id);
    const base = members.at(-1)?.head.head ?? whole.commits[below.count - 1] ?? whole.base;
    const isWhole = !plan.stacked || (whole.commits.length === 1 && !target);
    const head = isWhole ? whole : await headOfPart(store, db, path, { base, commits }, target);
    if (isRefusal(head)) return head;
    const held = new Set(head.commits);
    const stamps = stampsOf(sketches.filter(({ id }) => held.has(id)));
    members.push({ head, stamps, target, how, ...(await findLeft(db, target, whole)) });
  }
  const lost = named === undefined && topic === undefined ? findLost(plan, members) : undefined;
  const isLinear = !sketches.some(({ isMerge }) => isMerge);
  const warnings = late ? warnOfLateAmend(late) : [];
  return lost ?? { members, stacked: plan.stacked, isLinear, belowId: plan.stacked ? below.id : undefined, warnings };
}

async function denyPush(
  db: Db,
  { requester, request }: Publication,
  whole: Head,
  kin: Kin[],
  own: Kin[],
): Promise<Refusal | undefined> {
  if (request.proposal !== undefined) {
    const named = kin.find(({ id }) => id === request.proposal);
    if (!named) return noSuchProposal(request.proposal);
    if (named.owner !== requester) return notOwner(named.id, named.owner);
    if (named.stage !== 'active') return proposalEnded(named.id, named.stage);
    return (request.formerHead ?? named.head) === named.head ? undefined : headChanged(named.id, named.head);
  }
  if (own.length === 0 || request.topic !== undefined || request.new) return undefined;
  const found = (await findSuperseded(db, whole.commits)).filter((one) => own.some(({ id }) => id === one.proposalId));
  const last = lastSuperseded(whole.commits, found);
  return last && wouldGoBack(last);
}

/** How many of the pushed commits make up another owner's proposal, or one that has landed since they were traced. */
function lastBelow({ commits, head }: Head, kin: Kin[], own: Kin[]): { count: number; id?: number } {
  const others = kin.filter((one) => one.stage !== 'closed' && !own.includes(one)).sort((a, b) => a.id - b.id);
  const isOwn = (commit: Oid): boolean => own.some((one) => one.head === commit);
  const holders = commits.map((commit) =>
    commit === head || isOwn(commit) ? undefined : others.find(({ heads }) => heads.includes(commit)),
  );
  const count = holders.findLastIndex(Boolean) + 1;
  return { count, id: holders[count - 1]?.id };
}

async function planPush(
  store: ObjectStore,
  { path, request }: Publication,
  { commits, base }: Head,
  own: Kin[],
): Promise<Plan | Refusal> {
  const { head, topic, proposal: named, stack, composed } = request;
  const byTopic = topic !== undefined && named === undefined;
  const candidates = byTopic ? own.filter((one) => one.topic === topic) : own;
  const [pushed, old] = [new Set(commits), new Set(candidates.flatMap((one) => one.commits))];
  // Files are only needed to find rewrites, and a commit that is on both sides has none.
  const needsFiles = (id: Oid): boolean => !byTopic && old.size > 0 && pushed.has(id) !== old.has(id);
  const relatives: Relative[] = [];
  for (const one of candidates) {
    const needsMending = one.state === 'rejected' || one.isObjected;
    // One that has been blocked is open again for a moment at each new look, but its push has had its answer.
    const isOnItsWay = one.state === 'open' && one.integrationId !== null && !one.refusal && one.missing.length === 0;
    const sketches = await sketchAll(store, path, one.commits, needsFiles);
    for (const sketch of sketches) sketch.hasLostFile = await isAnyLost(store, path, sketch.files, one.base, base);
    relatives.push({ ...one, needsMending, isOnItsWay, commits: sketches });
  }
  if (byTopic) return { slots: [{ commits, target: relatives[0] }], stacked: false, counterparts: new Map() };
  const push = { commits: await sketchAll(store, path, commits, needsFiles), head, named, stack, composed };
  return planSlots({ ...push, isNew: request.new }, relatives);
}

async function sketchAll(
  store: ObjectStore,
  path: RepoPath,
  ids: Oid[],
  needsFiles: (id: Oid) => boolean,
): Promise<Sketch[]> {
  const sketches: Sketch[] = [];
  for (const id of ids) {
    const commit = await readCommit(store, id);
    const changes = needsFiles(id)
      ? await firstChanges(store, path, { base: commit.parents[0] ?? null, head: id })
      : [];
    const files = changes.map((change) => change.path);
    // A copy, since a slice of a message keeps all of that message in memory.
    sketches.push(structuredClone(sketchOf(commit, files)));
  }
  return sketches;
}

/** Part of a stack lands without the rest, so it has to be within the limits, and keep to LFS rules, by itself. */
async function headOfPart(
  store: ObjectStore,
  db: Db,
  path: RepoPath,
  { base, commits }: Pick<Head, 'base' | 'commits'>,
  target?: Kin,
): Promise<Head | Refusal> {
  const head = commits.at(-1) as Oid;
  if (target?.head === head && target.base === base) return target;
  const change = { path, before: await treeOf(store, base), after: await treeOf(store, head) };
  const found = (await surveyChange(store, change)) ?? (await inspectChange({ db, store }, change));
  if (isRefusal(found)) return found;
  const files = (await firstChanges(store, path, { base, head })).map((change) => change.path);
  return { head, base, commits, files, title: titleOf(await readCommit(store, commits[0] as Oid)) };
}

async function findLeft(db: Db, target: Kin | undefined, whole: Head): Promise<Pick<Member, 'left' | 'superseded'>> {
  const pushed = new Set(whole.commits);
  const gone = target?.commits.filter((commit) => !pushed.has(commit)) ?? [];
  if (!target || gone.length === 0) return { left: [], superseded: [] };
  const wanted = gone.map((commit) => ({ path: target.path, commit, from: 0 }));
  const [landed, borrowed] = await Promise.all([findLanded(db, wanted), findBorrowed(db, target)]);
  const left = gone.filter((commit) => !landed.some((one) => one.commit === commit));
  return { left, superseded: left.filter((commit) => !borrowed.includes(commit)) };
}

/** Refuses a push that would lose work without having said which proposal it means. */
function findLost({ slots, counterparts }: Plan, members: Member[]): Refusal | undefined {
  for (const [index, { target, superseded }] of members.entries()) {
    if (!target) continue;
    const lost = slots[index]?.target?.commits.find(
      ({ id, isMerge, files }) => superseded.includes(id) && !counterparts.has(id) && !isMerge && files.length > 0,
    );
    if (lost) return wouldDrop(target.id, lost);
    const hasParent = members.some(
      ({ target: other, head }) => other?.id === target.parentId || head.head === target.base,
    );
    const isMoved = !target.commits.every((commit) => counterparts.get(commit) === commit);
    if (target.parentWaits && isMoved && !hasParent) return wouldLeaveParent(target.id, target.parentId as number);
  }
  return undefined;
}
