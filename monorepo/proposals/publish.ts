import { deny, inScope, outOfScope, tokenRevoked, type Requester } from '../../core/access';
import { subjectOf, type StoredCommit } from '../../core/commit';
import { EMPTY_TREE, type Oid } from '../../core/oid';
import type { Verdict } from '../../core/operations';
import { covers, ROOT, type RepoPath } from '../../core/paths';
import { leaseWarning } from '../../core/policy/leases';
import {
  headChanged,
  headRef,
  mergeRef,
  noSuchProposal,
  notOwner,
  proposalEnded,
  type Published,
} from '../../core/proposals/rules';
import { isRefusal, type Refusal } from '../../core/refusal';
import { fromBytes, printable, toBytes, type ByteString } from '../../core/text';
import { lockAttempt, readAttempt, saveVerdicts, type Operation } from '../../db/operations';
import { findLeasesAround } from '../../db/policy';
import { transaction } from '../../db/pool';
import {
  findOverlaps,
  insertProposal,
  lockContinued,
  lockProposals,
  readProposal,
  replaceHead,
  type Head,
  type Proposal,
} from '../../db/proposals/proposals';
import { insertPushers } from '../../db/proposals/reviews';
import { deleteRef, setRef } from '../../db/refs';
import type { Db, Tx } from '../../db/sql';
import { findValidTokens } from '../../db/tokens';
import { readBrief, readCommit } from '../../git/commit';
import type { ObjectReader } from '../../git/object';
import { changedFiles } from '../../git/tree-paths';
import { failpoint } from '../../runtime/failpoints';
import type { Monorepo } from '../monorepo';
import { reportVerdict } from '../operations/conclude';
import { newsOf, writeNews } from '../operations/news';
import { changeOutside } from '../policy/scope';
import { landingStands } from '../push/check';
import { surveyChange } from '../push/survey';
import { traceLineage } from './lineage';
import { abortIntegration, requestIntegration } from './request';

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
  const news = newsOf(
    proposal,
    target ? 'proposal.updated' : 'proposal.published',
    { requester, operationId },
    { draft: Boolean(request.draft) },
  );
  const [integration, notes] = await Promise.all([
    request.draft ? undefined : requestIntegration(repo, tx, proposal, requester, request.fence),
    warnings(tx, proposal, head),
    insertPushers(tx, head.commits, owner),
    setRef(tx, path, { name: headRef(id), id: head.head }),
    writeNews(tx, news),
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

/** Whether a repeated push gets the first one's answer: if the proposal is at that head, and has landed or still may. */
export async function publicationStands(repo: Monorepo, db: Db, { verdict, request }: Publication): Promise<boolean> {
  if (verdict?.state !== 'done') return false;
  const { proposalId, integration } = (verdict as Published).result;
  const proposal = await readProposal(db, proposalId);
  if (proposal.head !== request.head || proposal.stage === 'closed') return false;
  if (!integration) return true;
  const followed = await readAttempt(db, integration);
  return !followed.verdict || landingStands(repo, db, followed);
}

/** How many of a proposal's files are kept for warnings. Policy goes by the trees, and sees them all. */
const LISTED_FILES = 1000;
const LONGEST_TITLE = 200;

/** Whether a head's history is whole, within the limits, and changes only what its pusher may. */
export async function verifyHead(
  repo: Monorepo,
  path: RepoPath,
  requester: string,
  head: Oid,
): Promise<{ head: Head; owner: Requester } | Refusal> {
  const { store } = repo;
  const [[owner], lineage] = await Promise.all([findValidTokens(repo.db, [requester]), traceLineage(repo, path, head)]);
  if (!owner) return tokenRevoked(requester);
  if (isRefusal(lineage)) return lineage;
  const tip = await readCommit(store, head);
  const commits: StoredCommit[] = [];
  for (const id of lineage.commits) commits.push(await readBrief(store, id));
  const before = lineage.base ? (await readCommit(store, lineage.base)).tree : EMPTY_TREE;
  const refused = deny(owner, 'push') ?? (await surveyChange(store, { path, before, after: tip.tree, commits }));
  if (refused) return refused;

  // Commits that change no file would still move the directory's main.
  const isEmpty = commits.length > 0 && before === tip.tree && !inScope(owner, path);
  const outside = isEmpty ? path : await changeOutside(store, owner.paths, path, before, tip.tree);
  if (outside) return outOfScope(owner, outside);
  const title = Array.from(subjectOf(tip).slice(0, 2 * LONGEST_TITLE))
    .slice(0, LONGEST_TITLE)
    .join('');
  const files = await firstFiles(store, path, before, tip.tree);
  return { owner, head: { head, title, base: lineage.base ?? null, commits: lineage.commits, files } };
}

async function firstFiles(objects: ObjectReader, path: RepoPath, before: Oid, after: Oid): Promise<ByteString[]> {
  const files: ByteString[] = [];
  for await (const file of changedFiles(objects, before, after, path === ROOT ? '' : toBytes(path))) {
    if (files.push(file.path) === LISTED_FILES) break;
  }
  return files;
}
