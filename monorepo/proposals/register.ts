import type { Requester } from '../../core/access';
import { covers, type RepoPath } from '../../core/paths';
import { leaseWarning } from '../../core/policy/leases';
import { headRef, mergeRef, type Offered, type PublicationRequest, type Published } from '../../core/proposals/rules';
import { fromBytes, printable } from '../../core/text';
import type { Operation } from '../../db/operations';
import { findLeasesAround } from '../../db/policy';
import {
  findOverlaps,
  insertProposal,
  lockProposals,
  replaceHead,
  savePlace,
  type Head,
  type Place,
  type Proposal,
} from '../../db/proposals/proposals';
import { insertPushers } from '../../db/proposals/reviews';
import { findChildren, keepAuthorsOf, saveSuperseded } from '../../db/proposals/revisions';
import { deleteRef, setRef } from '../../db/refs';
import type { Db, Tx } from '../../db/sql';
import type { Monorepo } from '../monorepo';
import { newsOf, writeNews } from '../operations/news';
import { requestIntegration } from './request';
import type { Member, Targets } from './targets';

export interface Registered {
  verdict: Published;
  /** The proposals that it gave another head, as they were. */
  replaced: (Proposal & { newHead: string })[];
}

interface Registration {
  repo: Monorepo;
  tx: Tx;
  operation: Operation<PublicationRequest>;
  /** The pushed head, with all that main lacks of it. */
  whole: Head;
  owner: Requester;
}

const LISTED_OVERLAPS = 5;

/** Gives each member of a push its proposal and asks for it to land. Undefined if a target has changed meanwhile. */
export async function register(registration: Registration, targets: Targets): Promise<Registered | undefined> {
  const { tx, whole, owner } = registration;
  const { members, stacked } = targets;
  const ids = members.flatMap(({ target }) => target?.id ?? []);
  const locked = new Map((ids.length > 0 ? await lockProposals(tx, ids) : []).map((one) => [one.id, one]));
  const isAsSeen = ({ id, head, path }: Proposal, now = locked.get(id)): boolean =>
    now?.stage === 'active' && now.head === head && now.path === path && now.owner === owner.name;
  if (!members.every(({ target }) => !target || isAsSeen(target))) return undefined;

  const offered: Offered[] = [];
  const notes = [...targets.warnings];
  const replaced: Registered['replaced'] = [];
  for (const member of members) {
    const target = member.target && locked.get(member.target.id);
    const below = offered.at(-1)?.proposalId ?? targets.belowId;
    // With nothing below it in the push, a proposal on the same base is on a parent that has landed.
    const parentId = below ?? (stacked && target?.base === member.head.base ? target.parentId : null);
    const done = await registerMember(registration, member, target, { stacked, parentId }, ids);
    offered.push(done.offered);
    notes.push(...done.notes);
    if (target && target.head !== member.head.head) replaced.push({ ...target, newHead: member.head.head });
  }
  const [children] = await Promise.all([
    ids.length > 0 && stacked ? findChildren(tx, owner.name, offered.map(idOf)) : [],
    insertPushers(tx, whole.commits, targets.isLinear, owner),
  ]);
  notes.push(...children.map(({ id, parentId }) => leftOutNote(id, parentId)));
  const result = { ...(offered.pop() as Offered), below: offered.length > 0 ? offered : undefined };
  return { verdict: { state: 'done', notes: [...new Set(notes)], result }, replaced };
}

const idOf = ({ proposalId }: Offered): number => proposalId;

const leftOutNote = (id: number, parentId: number | null): string =>
  `warning: proposal ${id} is stacked on ${parentId}, and is not in this push. To withdraw it: trunkline proposal close ${id}`;

async function registerMember(
  registration: Registration,
  member: Member,
  target: Proposal | undefined,
  place: Omit<Place, 'keepsDraft'>,
  updated: number[],
): Promise<{ offered: Offered; notes: string[] }> {
  const { repo, tx, operation, whole } = registration;
  const { path, requester, request } = operation;
  const isFresh = target?.head !== member.head.head;
  const keepsDraft = Boolean(target?.keepsDraft) || (request.draft === 'keep' && (isFresh || !target.integrationId));
  const proposal = await saveMember(registration, member, target, { ...place, keepsDraft });
  const { id } = proposal;
  const draft = Boolean(request.draft) || keepsDraft;
  // A stack's lower proposals come with every push, which is no news unless it changes them or asks again.
  const isWaiting = member.target?.state === 'blocked' && proposal === target && proposal.head !== whole.head;
  const news = target
    ? newsOf(proposal, 'proposal.updated', operation, { draft, formerHead: isFresh ? target.head : undefined })
    : newsOf(proposal, 'proposal.published', operation, { draft });
  const [integration, notes] = await Promise.all([
    draft ? undefined : requestIntegration(repo, tx, proposal, requester, request.fence),
    isWaiting ? [] : warnings(tx, registration.owner, proposal, { ...member.head, commits: whole.commits }, updated),
    isWaiting || writeNews(tx, news),
    isFresh && setRef(tx, path, { name: headRef(id), id: proposal.head }),
    ...((isFresh && target?.candidates) || []).map((candidate) => deleteRef(tx, candidate.path, mergeRef(id))),
  ]);
  const next = integration && { operationId: integration.operationId, attempt: integration.attempt };
  const how = isFresh && member.how ? [HOW[member.how](id)] : [];
  return {
    offered: { proposalId: id, head: proposal.head === whole.head ? undefined : proposal.head, integration: next },
    notes: [...how, ...notes],
  };
}

const HOW = {
  rewrites: (id: number): string => `This push rewrites proposal ${id}, so it updates it. (-o new opens another.)`,
  joins: (id: number): string =>
    `Proposal ${id} needs mending, so the commits on top of it join it. (-o new opens another.)`,
};

/** Gives `target` itself if nothing has changed. */
async function saveMember(
  { tx, operation, whole, owner }: Registration,
  { head, stamps, left, superseded }: Member,
  target: Proposal | undefined,
  place: Place,
): Promise<Proposal> {
  const { path, request } = operation;
  if (!target) {
    const inserted = await insertProposal(
      tx,
      { path, branch: request.branch?.name ?? null, owner, topic: request.topic ?? null },
      { ...head, ...place, stamps },
    );
    if (!inserted) throw new Error('another push took the topic first');
    return inserted;
  }
  if (target.head !== head.head) {
    const [, , proposal] = await Promise.all([
      saveSuperseded(tx, target.id, superseded, whole.commits),
      keepAuthorsOf(tx, target.id, left),
      replaceHead(tx, target.id, { ...head, ...place, stamps }),
    ]);
    return proposal;
  }
  const isSame = (['stacked', 'parentId', 'keepsDraft'] as const).every((key) => target[key] === place[key]);
  return isSame ? target : savePlace(tx, target.id, { ...head, ...place, stamps });
}

/** `updated` are all the proposals that the push updates. It is no news that they share files. */
async function warnings(
  db: Db,
  reader: Requester,
  proposal: Proposal,
  head: Head,
  updated: number[],
): Promise<string[]> {
  const { id, path, owner } = proposal;
  const [overlaps, leases] = await Promise.all([
    findOverlaps(db, reader, proposal.branch, [id, ...updated], head, LISTED_OVERLAPS),
    findLeasesAround(db, [path]),
  ]);
  const files = head.files.map((file) => fromBytes(file) as RepoPath);
  return [
    ...overlaps.map((other) => `warning: proposal ${other.id} by ${other.owner} also changes ${printable(other.file)}`),
    ...leases
      .filter(({ holder, scope }) => holder !== owner && files.some((file) => covers(scope, file)))
      .map(leaseWarning),
  ];
}
