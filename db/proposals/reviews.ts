import type { Oid } from '../../core/oid';
import type { RepoPath } from '../../core/paths';
import type { Author } from '../../core/policy/evaluate';
import { all, run, sql, type Db, type Tx } from '../sql';

export interface Review {
  proposalId: number;
  head: Oid;
  reviewer: string;
  decision: 'approve' | 'request-changes';
  comment?: string | null;
}

export interface StandingReview extends Review {
  path: RepoPath;
  /** Its proposal is still active, and still at this head. */
  isCurrent: boolean;
}

export async function insertReview(tx: Tx, { proposalId, head, reviewer, decision, comment }: Review): Promise<void> {
  await run(
    tx,
    sql`INSERT INTO reviews (proposal_id, head, reviewer, decision, comment)
        VALUES (${proposalId}, ${head}, ${reviewer}, ${decision}, ${comment})`,
  );
}

export function listReviews(db: Db, proposalId: number): Promise<(Review & { createdAt: Date })[]> {
  return all(db, sql`SELECT * FROM reviews WHERE proposal_id = ${proposalId} ORDER BY id`);
}

/** Each reviewer's latest word on each of these heads. It follows the head, so proposing that again sheds nothing. */
export function findStandingReviews(db: Db, heads: Oid[]): Promise<StandingReview[]> {
  return all(
    db,
    sql`SELECT DISTINCT ON (path, reviews.head, reviewer) proposal_id, path, reviews.head, reviewer, decision,
               stage = 'active' AND proposals.head = reviews.head AS is_current
        FROM reviews JOIN proposals ON proposals.id = proposal_id
        WHERE reviews.head = ANY (${heads}) ORDER BY path, reviews.head, reviewer, reviews.id DESC`,
  );
}

export async function insertPushers(tx: Tx, commits: Oid[], { name, kind }: Author): Promise<void> {
  await run(
    tx,
    sql`INSERT INTO commit_pushers SELECT unnest(${commits}::text[]), ${name}, ${kind} ORDER BY 1 ON CONFLICT DO NOTHING`,
  );
}

export function findPushers(db: Db, commits: Oid[]): Promise<Author[]> {
  return all(db, sql`SELECT DISTINCT name, kind FROM commit_pushers WHERE commit = ANY (${commits}) ORDER BY name`);
}
