import { pageOf } from '../../core/api/contract';
import type { PROPOSALS_API } from '../../core/api/proposals';
import { forBranch } from '../../core/branches';
import { remedy, type Missing } from '../../core/policy/ruling';
import { mergeRef, notOwner, proposalEnded } from '../../core/proposals/rules';
import { MOST_STACKED } from '../../core/proposals/slots';
import { explain } from '../../core/proposals/waits';
import type { Refusal } from '../../core/refusal';
import { isLimited } from '../../core/scopes';
import { fromBytes } from '../../core/text';
import { readsCandidate, veilMissing, veilNote, veilProposal, veilRefusal } from '../../core/veil';
import { listProposals, type ProposalStatus } from '../../db/proposals/proposals';
import { listReviews } from '../../db/proposals/reviews';
import { findStack, pageOfRevisions } from '../../db/proposals/revisions';
import { findToken } from '../../db/tokens';
import { attachProvenance, closeProposal, denyStranger } from '../../monorepo/proposals/actions';
import { adoptProposal } from '../../monorepo/proposals/adopt';
import { candidatesOf } from '../../monorepo/proposals/block';
import { diffStart, pageOfCommits } from '../../monorepo/proposals/diff';
import { awaitChange, listInbox } from '../../monorepo/proposals/inbox';
import { preview } from '../../monorepo/proposals/preview';
import { authorsOf, liftObjections, reviewProposal, warningsFor } from '../../monorepo/proposals/review';
import { integrate, proposeFiles, proposeRevert, type Progress } from '../../monorepo/proposals/submit';
import { findReadProposal, readAttestations, readCheckResults } from '../../monorepo/scopes/proposals';
import { withRunnerAdvice } from '../../monorepo/trains/report';
import { badRequest, orProblem, Problem } from '../problem';
import { allowSilence, INERT, streamAnswer, verdictProblem } from './answers';
import type { Call, CallTo, Handlers, Reply } from './router';

type Described = Reply<'POST /proposals/:id/close'>;

const NOTHING = { tree: null, missing: [], candidates: [], conflicts: [], refusal: null, warnings: [] };

function withHints({ id, branch }: ProposalStatus, missing: Missing[]): Described['missing'] {
  return missing.map((item) => ({ ...item, hint: forBranch(branch, remedy(item, id)) }));
}

function describe(proposal: ProposalStatus): Described {
  const { id, state, override, branch } = proposal;
  const { reason, hint } = explain(proposal);
  return {
    ...proposal,
    reason: forBranch(branch, reason),
    hint: hint && forBranch(branch, hint),
    missing: state === 'open' ? [] : withHints(proposal, proposal.missing),
    candidates: proposal.candidates.map((candidate) => ({ ...candidate, ref: mergeRef(id) })),
    operationId: proposal.integrationId,
    override: override?.waived ? { ...override, waived: override.waived } : null,
    refusal: state === 'rejected' ? proposal.refusal : null,
  };
}

/** The proposal as the caller may see it. */
export async function requireProposal({ repo, params }: Call & { params: { id: number } }): Promise<ProposalStatus> {
  const found = orProblem(await findReadProposal(repo, params.id));
  return veilProposal(repo.reader, (await withRunnerAdvice(repo, [found]))[0] ?? found);
}

/** An exception to the catalogue: here the code means that GC has taken the commits for good. */
function collected({ id, stage }: ProposalStatus): Problem {
  return new Problem(proposalEnded(id, stage)).overrideStatus(410);
}

/** 200 once the proposal has landed, 202 while it is blocked or a draft, and a problem if it was refused. */
export async function answerLanding(call: Call, asking: Promise<Progress | Refusal>): Promise<Reply<'POST /commits'>> {
  allowSilence(call);
  const progress = orProblem(await asking);
  if ('refusal' in progress) {
    const { refusal, ...ids } = progress;
    throw verdictProblem(refusal, ids);
  }
  const proposal = await requireProposal({ ...call, params: { id: progress.proposalId } });
  call.ctx.status = proposal.state === 'integrated' ? 200 : 202;
  const notes = progress.notes.map((note) => veilNote(call.requester, note));
  return { ...describe(proposal), rootCommit: isLimited(call.requester) ? null : (progress.rootCommit ?? null), notes };
}

async function list(call: CallTo<'GET /proposals'>): Promise<Reply<'GET /proposals'>> {
  const { repo, requester: reader, around, query } = call;
  const { waitingFor, limit } = query;
  const isMine = query.owner === 'me' && !(await findToken(repo.db, 'me'));
  // A server may allow reading with no token, but `me` needs one.
  const me = waitingFor || isMine ? await call.auth.require(call.ctx, 'token', 'filtered') : undefined;
  const { state = me && 'active', order = me ? 'oldest' : 'newest' } = query;
  if (waitingFor && order === 'newest') throw badRequest('order: waitingFor always gives the oldest first.');
  const owner = isMine ? me?.name : query.owner;
  const filter = { reader, path: around(query.path ?? '/'), state, owner, cursor: query.cursor, limit: limit + 1 };
  const found = await (order === 'oldest' ? listInbox(repo, filter, waitingFor && me) : listProposals(repo.db, filter));
  const { items, next } = pageOf(found, limit, ({ id }) => id);
  // Any other list stays the same from one request to the next.
  const ageOf = ({ createdAt }: ProposalStatus): number | undefined =>
    order === 'oldest' ? Math.max(0, Math.floor((Date.now() - +createdAt) / 1000)) : undefined;
  const advised = (await withRunnerAdvice(repo, items)).map((proposal) => veilProposal(reader, proposal));
  return { items: advised.map((proposal) => ({ ...describe(proposal), ageSeconds: ageOf(proposal) })), next };
}

export const proposalsHandlers: Handlers<typeof PROPOSALS_API> = {
  'GET /proposals': list,
  async 'GET /proposals/:id'(call) {
    const { db } = call.repo;
    const { waitSeconds, ...seen } = call.query;
    let proposal = await requireProposal(call);
    if (waitSeconds > 0) {
      allowSilence(call);
      await awaitChange(call.repo, proposal, seen, waitSeconds, [call.signal, call.stopping]);
      proposal = await requireProposal(call);
    }
    const [reviews, attestations, authors, checks, stack] = await Promise.all([
      listReviews(db, proposal.id),
      readAttestations(call.repo, proposal.id),
      authorsOf(call.repo, proposal, proposal.commits),
      readCheckResults(call.repo, proposal),
      findStack(db, proposal.id, MOST_STACKED),
    ]);
    return {
      ...proposal,
      ...describe(proposal),
      reviews,
      attestations,
      authors,
      checks,
      stack: stack.length > 1 ? stack : [],
      warnings: await warningsFor(call.repo, proposal),
    };
  },
  async 'GET /proposals/:id/diff'(call) {
    const proposal = await requireProposal(call);
    const found = orProblem(await diffStart(call.repo, proposal, call.query.since, call.signal));
    if (!found) throw collected(proposal);
    call.ctx.set({ ...INERT, 'Trunkline-Head': proposal.head, ...(found.base && { 'Trunkline-Base': found.base }) });
    await streamAnswer(call, ['diff-tree', '--patch', '--find-renames', found.start, proposal.head]);
  },
  async 'GET /proposals/:id/commits'(call) {
    const proposal = await requireProposal(call);
    const page = await pageOfCommits(call.repo, proposal, call.query);
    if (!page) throw collected(proposal);
    return page;
  },
  async 'GET /proposals/:id/revisions'(call) {
    const { cursor = 0, limit } = call.query;
    const { id } = await requireProposal(call);
    return pageOf(await pageOfRevisions(call.repo.db, id, cursor, limit + 1), limit, ({ number }) => number);
  },
  async 'GET /proposals/:id/preview'(call) {
    const proposal = await requireProposal(call);
    const { id, head, path, stage } = proposal;
    const { reader } = call.repo;
    if (stage === 'closed') throw new Problem(proposalEnded(id, stage));
    const found = await preview(call.repo, proposal, call.signal);
    if (found.state === 'present') return { ...NOTHING, head, outcome: 'present' };
    if (found.state === 'refused') {
      const conflicts = (found.conflicts ?? []).map(fromBytes);
      return { ...NOTHING, head, outcome: 'refused', refusal: veilRefusal(reader, found.refusal), conflicts };
    }
    const { tree } = found;
    const missing = found.missing.map((item) => veilMissing(reader, id, item));
    const warnings = found.warnings.map((warning) => veilNote(reader, warning));
    const outcome = missing.length > 0 ? 'blocked' : 'lands';
    const candidates = candidatesOf(path, found).filter((candidate) => readsCandidate(reader, candidate));
    return { ...NOTHING, head, outcome, tree, warnings, candidates, missing: withHints(proposal, missing) };
  },
  async 'POST /proposals/:id/reviews'(call) {
    orProblem(await reviewProposal(call.repo, call.requester, await requireProposal(call), call.body));
    return describe(await requireProposal(call));
  },
  async 'POST /proposals/:id/lift'(call) {
    orProblem(await liftObjections(call.repo, call.requester, await requireProposal(call), call.body.reviewer));
    return describe(await requireProposal(call));
  },
  async 'POST /proposals/:id/provenance'(call) {
    const { head, ...provenance } = call.body;
    const proposal = await requireProposal(call);
    if (call.requester.name !== proposal.owner) throw new Problem(notOwner(proposal.id, proposal.owner));
    orProblem(await attachProvenance(call.repo, proposal, head, provenance));
    return describe(await requireProposal(call));
  },
  async 'POST /proposals/:id/close'(call) {
    const proposal = await requireProposal(call);
    orProblem(denyStranger(call.requester, proposal));
    if (proposal.stage !== 'closed') orProblem(await closeProposal(call.repo, proposal.id, call.requester.name));
    return describe(await requireProposal(call));
  },
  async 'POST /proposals/:id/adopt'(call) {
    allowSilence(call);
    orProblem(await adoptProposal(call.repo, call, await requireProposal(call), call.body.owner));
    return describe(await requireProposal(call));
  },
  'POST /proposals/:id/integrate': async (call) =>
    answerLanding(call, integrate(call.repo, call, await requireProposal(call), call.body)),
  'POST /commits': (call) => answerLanding(call, proposeFiles(call.repo, call, call.body)),
  'POST /operations/:id/revert': (call) =>
    answerLanding(call, proposeRevert(call.repo, call, call.params.id, call.body)),
};
