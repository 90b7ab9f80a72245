import { fingerprint } from '../ids';
import type { Oid } from '../oid';
import type { RepoPath } from '../paths';
import type { Missing } from '../policy/ruling';
import type { ByteString } from '../text';
import { PUSH_AGAIN } from './rules';

/** What a reviewer reads: the difference from `base` to `head`. A null base is the empty tree. */
export interface Span {
  base: Oid | null;
  head: Oid;
}

export interface Review extends Span {
  proposalId: number;
  reviewer: string;
  decision: 'approve' | 'request-changes';
  /** A request for changes that no new head ends. */
  hold: boolean;
}

/** A review that may count for a proposal: one of its own, or of another with the same commits or files. */
export interface NearbyReview extends Review {
  id: number;
  /** The directory of the proposal that was reviewed. */
  path: RepoPath;
  /** That proposal is still active, and still at this head. */
  isCurrent: boolean;
}

/** A proposal's own change as it is now. */
export interface Subject extends Span {
  id: number;
  path: RepoPath;
  commits: Oid[];
}

/** Which reviews apply to a change. It can take git to tell, so a row brings this with it into its round. */
export interface Weighed {
  base: Oid | null;
  /** Reviews are numbered under the write lock, and those up to this one were looked at. */
  lastId: number;
  applying: number[];
}

/** What a change did to one file. Each side is a mode and an object's id, or null where there is no file. */
export interface Edit {
  file: ByteString;
  before: string | null;
  after: string | null;
  /** See `digestOfLines`. */
  lines: string;
}

/** Whether a review applies to the change, where ids alone can tell. Undefined if contents have to be compared. */
export function appliesByIds(review: NearbyReview, subject: Subject): boolean | undefined {
  const isOwn = review.proposalId === subject.id;
  const isHere = review.path === subject.path;
  const isSameHead = isHere && review.head === subject.head;
  if (review.decision === 'approve') {
    if (isSameHead && review.base === subject.base) return true;
    return isOwn || isSameHead ? undefined : false;
  }
  const isBuiltOn = isHere && review.isCurrent && subject.commits.includes(review.head);
  return isSameHead || isBuiltOn || (isOwn && review.hold) ? true : undefined;
}

/** Each reviewer's latest word, of reviews that all apply. */
export function latestWords(applying: NearbyReview[]): NearbyReview[] {
  return [...new Map(applying.toSorted((a, b) => a.id - b.id).map((review) => [review.reviewer, review])).values()];
}

/**
 * Names the lines that an edit adds or, if it adds none, those that it removes. A rebase leaves this as it was, and so
 * does a conflict that is resolved in the author's favour.
 */
export function digestOfLines(before: ByteString, after: ByteString): string {
  const gained = new Map<ByteString, number>();
  for (const line of before.split('\n')) gained.set(line, (gained.get(line) ?? 0) - 1);
  for (const line of after.split('\n')) gained.set(line, (gained.get(line) ?? 0) + 1);
  const changed = [...gained].filter(([, count]) => count !== 0).sort(([a], [b]) => (a < b ? -1 : 1));
  const added = changed.filter(([, count]) => count > 0);
  return fingerprint(added.length > 0 ? added : changed).slice(0, 24);
}

export function missingChanges(review: NearbyReview, { id, path, head }: Subject): Missing {
  const { proposalId, reviewer, hold, head: held } = review;
  const asked = `the changes that ${reviewer} asked of proposal ${proposalId}`;
  const common = {
    kind: 'changes' as const,
    path,
    proposalId,
    reviewer,
    ...(review.path !== path && { reveals: [review.path] }),
  };
  if (!hold) return { ...common, message: asked, hint: `${PUSH_AGAIN} -o proposal=${id}` };
  const lifted = `${asked}, and then the end of that hold, from ${reviewer} or an admin`;
  const answered = { isAnswered: true as const, message: `${lifted}. It has a new head, so it is ${reviewer}'s turn` };
  return {
    ...common,
    hold,
    ...(proposalId === id && held !== head ? answered : { message: lifted }),
    hint: `trunkline proposal lift ${proposalId} --reviewer ${reviewer}`,
  };
}
