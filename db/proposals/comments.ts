import type { Comment } from '../../core/proposals/comments';
import { all, json, maybe, run, sql, type Db } from '../sql';

/** Undefined if the proposal has `most` comments already. */
export function insertComment(
  db: Db,
  { proposalId, replyTo, author, body, head, anchor }: Omit<Comment, 'id' | 'followed' | 'resolvedBy' | 'createdAt'>,
  most: number,
): Promise<Comment | undefined> {
  return maybe(
    db,
    sql`INSERT INTO comments (proposal_id, reply_to, author, body, head, anchor)
        SELECT ${proposalId}, ${replyTo}, ${author}, ${body}, ${head}, ${anchor && json(anchor)}
        WHERE (SELECT count(*) FROM comments WHERE proposal_id = ${proposalId}) < ${most} RETURNING *`,
  );
}

/** The first comment of the thread that this comment is in. */
export function findThreadStart(db: Db, id: number): Promise<Comment | undefined> {
  return maybe(
    db,
    sql`SELECT * FROM comments WHERE id = (SELECT coalesce(reply_to, id) FROM comments WHERE id = ${id})`,
  );
}

export interface ThreadFilter {
  state?: 'open' | 'resolved';
  /** The last id of the page before. */
  cursor?: number;
  limit: number;
}

/** The first comment of each thread, oldest first. */
export function pageOfThreadStarts(db: Db, proposalId: number, filter: ThreadFilter): Promise<Comment[]> {
  const { state, cursor = 0, limit } = filter;
  return all(
    db,
    sql`SELECT * FROM comments WHERE proposal_id = ${proposalId} AND reply_to IS NULL AND id > ${cursor}
          AND coalesce((resolved_by IS NULL) = (${state} = 'open'), true)
        ORDER BY id LIMIT ${limit}`,
  );
}

export function findReplies(db: Db, proposalId: number, threadIds: number[]): Promise<Comment[]> {
  return all(
    db,
    sql`SELECT * FROM comments WHERE proposal_id = ${proposalId} AND reply_to = ANY (${threadIds}) ORDER BY id`,
  );
}

/** Leaves out the proposals that have none. */
export function countOpenThreads(db: Db, proposalIds: number[]): Promise<{ proposalId: number; count: number }[]> {
  return all(
    db,
    sql`SELECT proposal_id, count(*) FROM comments
        WHERE proposal_id = ANY (${proposalIds}) AND reply_to IS NULL AND resolved_by IS NULL
        GROUP BY proposal_id ORDER BY proposal_id`,
  );
}

export async function saveFollowed(db: Db, id: number, followed: Comment['followed']): Promise<void> {
  await run(db, sql`UPDATE comments SET followed = ${json(followed)} WHERE id = ${id}`);
}

/** With no name, it reopens the thread. Undefined if the thread was in that state already. */
export function saveResolved(db: Db, id: number, by: string | null): Promise<Comment | undefined> {
  return maybe(
    db,
    sql`UPDATE comments SET resolved_by = ${by} WHERE id = ${id} AND (resolved_by IS NULL) = (${by !== null}) RETURNING *`,
  );
}
