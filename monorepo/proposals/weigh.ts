import { hasRole, type Requester } from '../../core/access';
import type { Missing } from '../../core/policy/ruling';
import {
  appliesByIds,
  latestWords,
  missingChanges,
  type NearbyReview,
  type Subject,
  type Weighed,
} from '../../core/proposals/reviews';
import type { Lineage, MergeChange } from '../../core/queue';
import { isRefusal } from '../../core/refusal';
import type { Proposal } from '../../db/proposals/proposals';
import { findNearbyReviews, readEdits } from '../../db/proposals/reviews';
import { findValidTokens } from '../../db/tokens';
import { MissingObjectError } from '../../git/object';
import type { Monorepo } from '../monorepo';
import { rowsOf, type Fact, type Landing } from '../queue/round';
import { carriesEdits, editsOf, isSameChange, isSameInProcess } from './compare';
import { traceLineage } from './lineage';

/** How many approvals of other heads or bases a round compares for one row. With more, the row goes round again. */
const MOST_COMPARED_IN_ROUND = 8;

/** The change that a proposal's reviewers read. While its parent has not landed, that starts at the parent's head. */
export function subjectOf(proposal: Proposal, { base, commits }: Pick<Lineage, 'base' | 'commits'>): Subject {
  const { id, path, head, parentId } = proposal;
  const parentAt = parentId === null ? -1 : commits.indexOf(proposal.base ?? '');
  return { id, path, head, base: parentAt < 0 ? (base ?? null) : proposal.base, commits: commits.slice(parentAt + 1) };
}

/** The same, against main as it is now. A proposal that has ended, or that main has all of, is as it was published. */
export async function presentSubject(repo: Monorepo, proposal: Proposal): Promise<Subject> {
  const { id, path, head, base, commits, stage } = proposal;
  const now = stage === 'active' ? await traceLineage(repo, path, head, proposal.branch) : undefined;
  return now && !isRefusal(now) && now.commits.length > 0
    ? subjectOf(proposal, now)
    : { id, path, head, base, commits };
}

/** Finds which of these reviews apply to a change. It may start git, so it is not for a round. */
export async function weigh(repo: Monorepo, subject: Subject, reviews: NearbyReview[]): Promise<Weighed> {
  const known = new Map<string, boolean>();
  const applying: number[] = [];
  for (const review of reviews) {
    const key = [review.proposalId, review.decision, review.hold, review.base, review.head].join();
    known.set(key, known.get(key) ?? appliesByIds(review, subject) ?? (await appliesByContent(repo, review, subject)));
    if (known.get(key)) applying.push(review.id);
  }
  return { base: subject.base, lastId: reviews.at(-1)?.id ?? 0, applying };
}

async function appliesByContent({ db, store }: Monorepo, review: NearbyReview, subject: Subject): Promise<boolean> {
  try {
    if (review.decision === 'approve') return await isSameChange(store, review, subject);
    const edits = (await readEdits(db, review.id)) ?? (await editsOf(store, review.path, review));
    return await carriesEdits(store, edits, subject, review.hold);
  } catch (error) {
    // GC keeps no revision of a closed proposal, and none from before revisions were kept.
    if (error instanceof MissingObjectError) return false;
    throw error;
  }
}

export const nearbyReviews: Fact<(NearbyReview & { subjectId: number })[]> = (tx, rows) =>
  findNearbyReviews(
    tx,
    rowsOf('merge', rows).map(({ change }) => change.proposalId),
  );

/** Who approves of a change and who objects, of reviewers whose tokens are good. Undefined if it must be weighed again. */
export async function hearReviews(
  landing: Landing<MergeChange>,
  subject: Subject,
): Promise<{ approvers: Requester[]; objections: Missing[] } | undefined> {
  const applying = await applyingInRound(landing, subject);
  if (!applying) return undefined;
  const words = latestWords(applying);
  const names = words.map(({ reviewer }) => reviewer);
  const tokens = names.length > 0 ? await findValidTokens(landing.tx, names) : [];
  const approvers: Requester[] = [];
  const objections: Missing[] = [];
  for (const word of words) {
    const token = tokens.find((one) => one.name === word.reviewer && hasRole(one, 'review'));
    if (token && word.decision === 'approve') approvers.push(token);
    else if (token) objections.push(missingChanges(word, subject));
  }
  return { approvers, objections };
}

async function applyingInRound(landing: Landing<MergeChange>, subject: Subject): Promise<NearbyReview[] | undefined> {
  const { weighed } = landing.row.change;
  const applying: NearbyReview[] = [];
  let compared = 0;
  for (const review of await landing.fact(nearbyReviews)) {
    if (review.subjectId !== subject.id) continue;
    let applies = appliesByIds(review, subject);
    if (weighed?.base === subject.base && review.id <= weighed.lastId) applies ??= weighed.applying.includes(review.id);
    // The base has moved since, as when the proposal below landed earlier in this round.
    if (applies === undefined && review.decision === 'approve' && compared++ < MOST_COMPARED_IN_ROUND) {
      applies = await isSameInProcess(landing.drafts, review, subject).catch((error: unknown) => {
        if (error instanceof MissingObjectError) return false;
        throw error;
      });
    }
    if (applies === undefined) return undefined;
    if (applies) applying.push(review);
  }
  return applying;
}
