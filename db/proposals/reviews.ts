import type { Oid } from '../../core/oid';
import type { Author } from '../../core/policy/evaluate';
import type { Edit, NearbyReview, Review } from '../../core/proposals/reviews';
import { all, json, one, run, sql, type Db, type Tx } from '../sql';

export interface StoredReview extends Review {
  comment: string | null;
  /** Who ended this request for changes: its reviewer, or an admin. */
  liftedBy: string | null;
  createdAt: Date;
}

/** A request for changes comes with `edits`. */
export async function insertReview(tx: Tx, review: Review & { comment?: string; edits?: Edit[] }): Promise<void> {
  const { proposalId, base, head, reviewer, decision, hold, comment, edits } = review;
  await run(
    tx,
    sql`INSERT INTO reviews (proposal_id, base, head, reviewer, decision, hold, comment, edits, file_keys)
        VALUES (${proposalId}, ${base}, ${head}, ${reviewer}, ${decision}, ${hold}, ${comment}, ${edits && json(edits)},
                nullif(keys_of_files(${edits?.map(({ file }) => file)}), '{}'))`,
  );
}

export function listReviews(db: Db, proposalId: number): Promise<StoredReview[]> {
  return all(
    db,
    sql`SELECT proposal_id, base, head, reviewer, decision, hold, comment, lifted_by, created_at
        FROM reviews WHERE proposal_id = ${proposalId} ORDER BY id`,
  );
}

/** Oldest first. A review follows a head and its files, so proposing those again sheds nothing. An approval stays with its branch. */
export function findNearbyReviews(db: Db, proposalIds: number[]): Promise<(NearbyReview & { subjectId: number })[]> {
  return all(
    db,
    sql`SELECT subject.id AS subject_id, near.* FROM proposals subject, LATERAL (
          SELECT reviews.id, proposal_id, reviews.base, reviews.head, reviewer, decision, hold, path,
                 stage = 'active' AND reviewed.head = reviews.head AS is_current
          FROM reviews, LATERAL (SELECT path, branch, stage, head FROM proposals WHERE id = proposal_id OFFSET 0) reviewed
          WHERE lifted_by IS NULL AND (decision <> 'approve' OR reviewed.branch IS NOT DISTINCT FROM subject.branch)
            AND reviews.id = ANY (ARRAY(
            SELECT id FROM reviews WHERE proposal_id = subject.id
            UNION ALL SELECT id FROM reviews WHERE head = ANY (subject.commits || subject.head)
            UNION ALL SELECT id FROM reviews WHERE file_keys && (SELECT keys_of_files(subject.files))
          )) OFFSET 0
        ) near WHERE subject.id = ANY (${proposalIds}) ORDER BY near.id`,
  );
}

/** Null if an earlier release stored the review. */
export async function readEdits(db: Db, reviewId: number): Promise<Edit[] | null> {
  return (await one<{ edits: Edit[] | null }>(db, sql`SELECT edits FROM reviews WHERE id = ${reviewId}`)).edits;
}

/** Ends requests for changes for good: all of a reviewer's on the proposal, or those of them with these ids. */
export function liftReviews(
  tx: Tx,
  { proposalId, reviewer }: Pick<Review, 'proposalId' | 'reviewer'>,
  by: string,
  ids?: number[],
): Promise<number> {
  return run(
    tx,
    sql`UPDATE reviews SET lifted_by = ${by}, file_keys = NULL
        WHERE proposal_id = ${proposalId} AND reviewer = ${reviewer} AND decision = 'request-changes'
          AND lifted_by IS NULL AND coalesce(id = ANY (${ids}), true)`,
  );
}

/** What is left of each is a plain request for changes, which counts again if that very change comes back. */
export async function endHolds(
  tx: Tx,
  { proposalId, reviewer }: Pick<Review, 'proposalId' | 'reviewer'>,
): Promise<void> {
  await run(
    tx,
    sql`UPDATE reviews SET hold = false WHERE proposal_id = ${proposalId} AND reviewer = ${reviewer} AND hold`,
  );
}

/**
 * Whoever pushed a commit earlier, to any ref, comes first, even if that push was refused. `commits` come parents first,
 * and if they are in one line, a push of one brought those before it.
 */
export async function insertPushers(db: Db, commits: Oid[], isLinear: boolean, { name, kind }: Author): Promise<void> {
  await run(
    db,
    sql`WITH offered AS (
          SELECT commit, min((
            SELECT min(seq + 0) FROM operations WHERE pushed_commit = commit AND kind <> 'integration'
          )) OVER (PARTITION BY CASE WHEN NOT ${isLinear} THEN place END ORDER BY place DESC) AS earliest
          FROM unnest(${commits}::text[]) WITH ORDINALITY listed (commit, place)
        )
        INSERT INTO commit_pushers
        SELECT commit, coalesce(pusher.name, ${name}), coalesce(pusher.kind, ${kind}) FROM offered LEFT JOIN LATERAL (
          SELECT name, tokens.kind FROM operations JOIN tokens ON name = requester WHERE seq = earliest LIMIT 1
        ) pusher ON true ORDER BY 1 ON CONFLICT DO NOTHING`,
  );
}

export function findPushers(db: Db, commits: Oid[]): Promise<Author[]> {
  return all(db, sql`SELECT DISTINCT name, kind FROM commit_pushers WHERE commit = ANY (${commits}) ORDER BY name`);
}
