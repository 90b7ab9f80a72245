import { deny, hasRole, inScope, outOfScope, type Requester } from '../../core/access';
import type { Oid } from '../../core/oid';
import type { Review, Subject } from '../../core/proposals/reviews';
import { baseChanged, notCurrent } from '../../core/proposals/rules';
import { refusal, type Refusal } from '../../core/refusal';
import type { Proposal } from '../../db/proposals/proposals';
import { endHolds, findNearbyReviews, findPushers, insertReview, liftReviews } from '../../db/proposals/reviews';
import type { Monorepo } from '../monorepo';
import { newsOf } from '../operations/news';
import { changeFact } from '../policy/facts';
import { warnOfHandMoves } from '../push/hand-moves';
import { changeProposal, hasSay } from './actions';
import { editsOf } from './compare';
import { treeOf } from './compare';
import { presentSubject, weigh } from './weigh';

export interface ReviewRequest extends Pick<Review, 'head' | 'decision'> {
  /** The base that the reviewer read the change from, or the start of its id. */
  base?: Oid;
  hold?: boolean;
  comment?: string;
}

/** The reviewer's paths must hold some changed file. For a policy to count it, they must hold all that it governs. */
export async function reviewProposal(
  repo: Monorepo,
  reviewer: Requester,
  proposal: Proposal,
  { head, base, decision, hold = false, comment }: ReviewRequest,
): Promise<Proposal | Refusal> {
  const { id, path } = proposal;
  if (!hasSay(reviewer, proposal)) return outOfScope(reviewer, path);
  const gone = notCurrent(proposal, head);
  if (gone) return gone;
  const subject = await presentSubject(repo, proposal);
  if (base !== undefined && !subject.base?.startsWith(base)) return baseChanged(id, subject.base);
  const approves = decision === 'approve';
  if (approves && (await authorsOf(repo, proposal, subject.commits)).includes(reviewer.name)) {
    return refusal('SELF_APPROVAL', `${reviewer.name} pushed commits of proposal ${id}.`, 'Ask another reviewer.');
  }

  const review = { proposalId: id, reviewer: reviewer.name, base: subject.base, head, decision, hold, comment };
  const edits = approves ? undefined : await editsOf(repo.store, path, subject);
  const withdrawn = approves ? await objectionsTo(repo, subject, reviewer.name) : [];
  return changeProposal(repo, proposal, head, async (tx, locked) => {
    await insertReview(tx, { ...review, edits });
    if (approves) await Promise.all([liftReviews(tx, review, reviewer.name, withdrawn), endHolds(tx, review)]);
    return newsOf(locked, 'proposal.reviewed', { requester: reviewer.name }, { decision, comment, hold });
  });
}

/** Every owner that a proposal has had, and whoever pushed its commits, past or present. */
export async function authorsOf({ db }: Monorepo, { owner, authors }: Proposal, commits: Oid[]): Promise<string[]> {
  return [...new Set([owner, ...[...authors, ...(await findPushers(db, commits))].map(({ name }) => name)])];
}

/** A reviewer's requests for changes that the proposal has not met. Approving it all the same takes them back. */
async function objectionsTo(repo: Monorepo, subject: Subject, reviewer: string): Promise<number[]> {
  const asked = (await findNearbyReviews(repo.db, [subject.id]))
    .filter((one) => one.proposalId === subject.id && one.reviewer === reviewer && one.decision === 'request-changes')
    .map((one) => ({ ...one, hold: false }));
  return (await weigh(repo, subject, asked)).applying;
}

/** Ends a reviewer's requests for changes without approving. They reach other proposals, so this one may have ended. */
export async function liftObjections(
  repo: Monorepo,
  requester: Requester,
  proposal: Proposal,
  reviewer = requester.name,
): Promise<Refusal | undefined> {
  const isOwn = reviewer === requester.name && hasRole(requester, 'review');
  const denied = isOwn ? undefined : deny(requester, 'admin', proposal.path);
  if (denied) return denied;
  return changeFact(repo, async (tx) => {
    if ((await liftReviews(tx, { proposalId: proposal.id, reviewer }, requester.name)) === 0) {
      // A reviewer of only some of its files may lift their own request, so the scope is looked at last.
      if (!inScope(requester, proposal.path)) return outOfScope(requester, proposal.path);
      const message = `Proposal ${proposal.id} has no request for changes from that reviewer.`;
      return refusal('NOT_FOUND', message, `See its reviews: trunkline proposal show ${proposal.id}`);
    }
    return {
      result: undefined,
      news: newsOf(proposal, 'proposal.lifted', { requester: requester.name }, { reviewer }),
    };
  });
}

/** What a reviewer should know of an active proposal, and might not see in its diff. */
export async function warningsFor({ db, store }: Monorepo, { stage, path, base, head }: Proposal): Promise<string[]> {
  if (stage !== 'active') return [];
  return warnOfHandMoves(db, store, { path, before: await treeOf(store, base), after: await treeOf(store, head) });
}
