import { deny, hasRole, inScope, outOfScope, type Requester } from '../../core/access';
import type { Oid } from '../../core/oid';
import type { RepoPath } from '../../core/paths';
import {
  noSuchProposal,
  notCurrent,
  notOwner,
  PROPOSAL_LIFE_SECONDS,
  proposalEnded,
  type Provenance,
} from '../../core/proposals/rules';
import { isRefusal, type Refusal } from '../../core/refusal';
import { fromBytes } from '../../core/text';
import { SERVER_ACTOR } from '../../db/journal';
import { endProposal, findAbandoned, lockProposals, saveProvenance, type Proposal } from '../../db/proposals/proposals';
import type { Tx } from '../../db/sql';
import type { Monorepo } from '../monorepo';
import { newsOf, type News } from '../operations/news';
import { changeFact } from '../policy/facts';
import { changeOutside } from '../policy/scope';
import { treeOf } from './compare';
import { abortIntegration } from './request';

/** Changes a proposal, provided that it is still active and at this head. */
export function changeProposal(
  repo: Monorepo,
  { id }: Pick<Proposal, 'id'>,
  head: Oid | undefined,
  work: (tx: Tx, proposal: Proposal) => Promise<News>,
): Promise<Proposal | Refusal> {
  return changeFact(repo, async (tx) => {
    const [proposal] = await lockProposals(tx, [id]);
    if (!proposal) return noSuchProposal(id);
    return notCurrent(proposal, head ?? proposal.head) ?? { result: proposal, news: await work(tx, proposal) };
  });
}

/** Refuses anyone but the owner, and an admin of the proposal's directory. */
export function denyStranger(requester: Requester, { id, owner, path }: Proposal): Refusal | undefined {
  if (requester.name === owner) return deny(requester, 'push');
  return hasRole(requester, 'admin') ? deny(requester, 'admin', path) : notOwner(id, owner);
}

/** Beside its owner, a reviewer of all that it changes may ask for a proposal to land. */
export async function denyIntegrator(
  repo: Monorepo,
  requester: Requester,
  proposal: Proposal,
): Promise<Refusal | undefined> {
  if (requester.name === proposal.owner || !hasRole(requester, 'review')) return denyStranger(requester, proposal);
  return denyOutsider(repo, requester, proposal);
}

/** Refuses a token whose paths do not hold all that the proposal changes. */
export async function denyOutsider(
  { store }: Monorepo,
  requester: Requester,
  proposal: Proposal,
): Promise<Refusal | undefined> {
  if (inScope(requester, proposal.path)) return undefined;
  const before = await treeOf(store, proposal.base);
  const after = await treeOf(store, proposal.head);
  const outside =
    before === after ? proposal.path : await changeOutside(store, requester.paths, proposal.path, before, after);
  return outside ? outOfScope(requester, outside) : undefined;
}

/** Whether a token's paths hold some of what the proposal changes, which gives it a say. */
export function hasSay(requester: Requester, { path, files }: Proposal): boolean {
  return inScope(requester, path) || files.some((file) => inScope(requester, fromBytes(file) as RepoPath));
}

export function attachProvenance(
  repo: Monorepo,
  proposal: Proposal,
  head: Oid,
  provenance: Provenance,
): Promise<Proposal | Refusal> {
  return changeProposal(repo, proposal, head, async (tx, locked) => {
    await saveProvenance(tx, locked.id, provenance);
    return newsOf(locked, 'proposal.provenance', { requester: locked.owner }, { provenance });
  });
}

export async function closeProposal(
  repo: Monorepo,
  id: number,
  actor: string,
  reason = `${actor} withdrew it.`,
): Promise<Proposal | Refusal> {
  const closed = await changeProposal(repo, { id }, undefined, async (tx, locked) => {
    await endProposal(tx, locked, undefined, reason);
    return newsOf(locked, 'proposal.closed', { requester: actor }, { reason });
  });
  if (!isRefusal(closed)) await abortIntegration(repo, closed.integrationId, proposalEnded(id, 'closed'), actor);
  return closed;
}

/** A rejected proposal that nobody mends would otherwise hold its objects, and its view, for good. */
export async function closeAbandoned(repo: Monorepo): Promise<number> {
  const ids = await findAbandoned(repo.db, PROPOSAL_LIFE_SECONDS);
  for (const id of ids)
    await closeProposal(repo, id, SERVER_ACTOR, 'It was rejected, and nobody mended it for 7 days.');
  return ids.length;
}
