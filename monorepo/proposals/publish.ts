import type { Requester } from '../../core/access';
import type { Verdict } from '../../core/contracts/operations';
import type { Published } from '../../core/contracts/proposals';
import type { Oid } from '../../core/oid';
import { covers, type RepoPath } from '../../core/paths';
import { leaseWarning } from '../../core/policy/leases';
import { headChanged, headRef, mergeRef, noSuchProposal, notOwner, proposalEnded } from '../../core/proposal-rules';
import { isRefusal, type Refusal } from '../../core/refusal';
import { fromBytes, printable } from '../../core/text';
import { findLeasesAround } from '../../db/leases';
import { lockAttempt, readAttempt, saveVerdicts, type Operation } from '../../db/operations';
import { transaction } from '../../db/pool';
import {
  findOverlaps,
  insertProposal,
  lockContinued,
  lockProposals,
  readProposal,
  replaceHead,
} from '../../db/proposals';
import type { Head, Proposal } from '../../db/proposals';
import { deleteRef, setRef } from '../../db/refs';
import { insertPushers } from '../../db/reviews';
import type { Db, Tx } from '../../db/sql';
import { failpoint } from '../../runtime/failpoints';
import type { Monorepo } from '../monorepo';
import { reportVerdict } from '../operations/conclude';
import { landingStands } from '../push/repeat';
import { newsOf, writeNews } from './news';
import { abortIntegration, requestIntegration } from './request';
import { verifyHead } from './verify';

export interface PublicationRequest {
  head: Oid;
  topic?: string;
  /** The proposal to update. */
  proposal?: number;
  /** Publish, and ask for no integration. */
  draft?: boolean;
  fence?: number;
}

type Publication = Operation<PublicationRequest>;

interface Registered {
  verdict: Published;
  /** The proposal as it was, if this gave it another head. */
  replaced?: Proposal;
}

const LISTED_OVERLAPS = 5;

/** Verifies a head, then in one transaction registers it, gives the verdict and records the integration to follow. */
export async function publish(repo: Monorepo, operation: Publication): Promise<Verdict | Refusal> {
  const { operationId, attempt, path, requester, request } = operation;
  const verified = await verifyHead(repo, path, requester, request.head);
  if (isRefusal(verified)) return verified;
  await failpoint('publish.verified');

  const outcome = await transaction(repo.db, async (tx): Promise<Registered | Verdict | Refusal> => {
    const [earlier, target] = await Promise.all([lockAttempt(tx, operation), lockTarget(tx, operation, verified.head)]);
    if (earlier || isRefusal(target)) return earlier ?? (target as Refusal);
    const registered = await register(repo, tx, operation, verified, target);
    await Promise.all([
      saveVerdicts(tx, [{ operationId, attempt, verdict: registered.verdict }]),
      repo.notifier.tellOthers(tx, [operationId]),
    ]);
    await failpoint('publish.beforeCommit');
    return registered;
  });
  if (!('verdict' in outcome)) return outcome;
  await failpoint('publish.afterCommit');
  const { verdict, replaced } = outcome;
  if (replaced) await abortIntegration(repo, replaced.integrationId, headChanged(replaced.id, request.head), requester);
  repo.notifier.tellHere([operationId]);
  reportVerdict(repo, operation, verdict);
  return verdict;
}

/** The proposal that a push updates, if it updates one. */
async function lockTarget(
  tx: Tx,
  { path, requester, request }: Publication,
  head: Head,
): Promise<Proposal | Refusal | undefined> {
  if (request.proposal === undefined) {
    return lockContinued(tx, { path, owner: requester, topic: request.topic ?? null }, [...head.commits, head.head]);
  }
  const [named] = await lockProposals(tx, [request.proposal]);
  if (named?.path !== path) return noSuchProposal(request.proposal);
  if (named.owner !== requester) return notOwner(named.id, named.owner);
  return named.stage === 'active' ? named : proposalEnded(named.id, named.stage);
}

async function register(
  repo: Monorepo,
  tx: Tx,
  { operationId, path, requester, request }: Publication,
  { head, owner }: { head: Head; owner: Requester },
  target: Proposal | undefined,
): Promise<Registered> {
  const replaced = target?.head === head.head ? undefined : target;
  const proposal = replaced
    ? await replaceHead(tx, replaced.id, head)
    : (target ?? (await insertProposal(tx, { path, owner: requester, topic: request.topic ?? null }, head)));
  if (!proposal) throw new Error('another push took the topic first');
  const { id } = proposal;
  const news = newsOf(proposal, target ? 'updated' : 'published', requester, { draft: Boolean(request.draft) });
  const [integration, notes] = await Promise.all([
    request.draft ? undefined : requestIntegration(repo, tx, proposal, requester, request.fence),
    warnings(tx, proposal, head),
    insertPushers(tx, head.commits, owner),
    setRef(tx, path, { name: headRef(id), id: head.head }),
    writeNews(tx, { ...news, operationId }),
    ...(replaced?.candidates ?? []).map((candidate) => deleteRef(tx, candidate.path, mergeRef(id))),
  ]);
  const next = integration && { operationId: integration.operationId, attempt: integration.attempt };
  return { verdict: { state: 'done', notes, result: { proposalId: id, integration: next } }, replaced };
}

async function warnings(db: Db, { id, path, owner }: Proposal, head: Head): Promise<string[]> {
  const [overlaps, leases] = await Promise.all([
    findOverlaps(db, id, head, LISTED_OVERLAPS),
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

/** A recorded publication answers a repeated push while the proposal is at that head, and has landed or still may. */
export async function publicationStands(repo: Monorepo, db: Db, { verdict, request }: Publication): Promise<boolean> {
  if (verdict?.state !== 'done') return false;
  const { proposalId, integration } = (verdict as Published).result;
  const proposal = await readProposal(db, proposalId);
  if (proposal.head !== request.head || proposal.stage === 'closed') return false;
  if (!integration) return true;
  const followed = await readAttempt(db, integration);
  return !followed.verdict || landingStands(repo, db, followed);
}
