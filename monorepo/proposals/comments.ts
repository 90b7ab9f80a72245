import { outOfScope, type Requester } from '../../core/access';
import type { Shape } from '../../core/api';
import type { Oid } from '../../core/oid';
import { covers, parseFilePath } from '../../core/paths';
import {
  MOST_COMMENTS,
  noSuchComment,
  threadLines,
  tooManyComments,
  type Anchor,
  type Comment,
  type Thread,
} from '../../core/proposals/comments';
import { proposalEnded } from '../../core/proposals/rules';
import { isRefusal, refusal, type Refusal } from '../../core/refusal';
import { reads } from '../../core/scopes';
import { transaction } from '../../db/pool';
import {
  countOpenThreads,
  findReplies,
  findThreadStart,
  insertComment,
  pageOfThreadStarts,
  saveFollowed,
  saveResolved,
} from '../../db/proposals/comments';
import { readProposal, type Proposal } from '../../db/proposals/proposals';
import { findRevision } from '../../db/proposals/revisions';
import type { Monorepo } from '../monorepo';
import { newsOf, writeNews } from '../operations/news';
import { hasSay } from './actions';
import { anchorAt, AnchorFinder } from './anchors';

type CommentRequest = Shape<'POST /proposals/:id/comments', 'body', 'output'>;

const THREADS_IN_A_PUSH = 10;

/** A proposal that has ended no longer lists its files, so there any path inside its directory will do. */
function denySpeaker(requester: Requester, proposal: Proposal): Refusal | undefined {
  const { owner, stage, path } = proposal;
  const wasNear = stage !== 'active' && requester.paths.some((scope) => covers(path, scope));
  return requester.name === owner || wasNear || hasSay(requester, proposal) ? undefined : outOfScope(requester, path);
}

/** Starts a thread, or adds to one. No rule reads comments, so this takes no write lock. */
export async function addComment(
  repo: Monorepo,
  requester: Requester,
  proposal: Proposal,
  request: CommentRequest,
): Promise<Comment | Refusal> {
  const { id: proposalId } = proposal;
  const denied = denySpeaker(requester, proposal);
  if (denied) return denied;
  const start = request.replyTo === undefined ? undefined : await findThreadStart(repo.db, request.replyTo);
  if (request.replyTo !== undefined && start?.proposalId !== proposalId) return noSuchComment(request.replyTo);
  const place = await placeComment(repo, proposal, request);
  if (isRefusal(place)) return place;

  const { body } = request;
  const wanted = { ...place, proposalId, replyTo: start?.id ?? null, author: requester.name, body };
  return transaction(repo.db, async (tx) => {
    const comment = await insertComment(tx, wanted, MOST_COMMENTS);
    if (!comment) return tooManyComments(proposalId);
    const { id, anchor, head } = comment;
    const data = { commentId: id, threadId: start?.id ?? id, body, file: anchor?.file, line: anchor?.line };
    await writeNews(tx, newsOf({ ...proposal, head }, 'proposal.commented', { requester: requester.name }, data));
    return comment;
  });
}

async function placeComment(
  { db, store, settings }: Monorepo,
  { id, path, stage, head: present }: Proposal,
  { file: name, line, head: prefix = present }: CommentRequest,
): Promise<{ head: Oid; anchor: Anchor | null } | Refusal> {
  const revision = await findRevision(db, id, { prefix });
  if (!revision) {
    return refusal(
      'NOT_FOUND',
      `Proposal ${id} has had no head ${prefix}.`,
      `To list them: trunkline proposal revisions ${id}`,
    );
  }
  const { head } = revision;
  if (name === undefined) return { head, anchor: null };
  const file = parseFilePath(name, settings.limits);
  if (isRefusal(file)) return file;
  if ((await store.info([head])).includes(undefined)) return proposalEnded(id, stage);
  const anchor = await anchorAt(store, path, revision, { file, line });
  return isRefusal(anchor) ? anchor : { head, anchor };
}

/** Resolves or reopens the thread that a comment is in. */
export async function resolveThread(
  repo: Monorepo,
  requester: Requester,
  commentId: number,
  resolved: boolean,
): Promise<Thread | Refusal> {
  const start = await findThreadStart(repo.db, commentId);
  if (!start) return noSuchComment(commentId);
  const proposal = await readProposal(repo.db, start.proposalId);
  if (!reads(requester, proposal.path)) return noSuchComment(commentId);
  const denied = requester.name === start.author ? undefined : denySpeaker(requester, proposal);
  if (denied) return denied;
  const changed = await transaction(repo.db, async (tx) => {
    const saved = await saveResolved(tx, start.id, resolved ? requester.name : null);
    const data = { threadId: start.id, resolved };
    if (saved) await writeNews(tx, newsOf(proposal, 'proposal.resolved', { requester: requester.name }, data));
    return saved;
  });
  return (await threadsOf(repo, proposal, [changed ?? start]))[0] as Thread;
}

/** The threads that these comments start, each placed in the proposal's present head. */
export async function threadsOf({ db, store }: Monorepo, proposal: Proposal, starts: Comment[]): Promise<Thread[]> {
  const { id, path, head } = proposal;
  const replies = await findReplies(
    db,
    id,
    starts.map((start) => start.id),
  );
  const finder = new AnchorFinder(store, path, head);
  const threads: Thread[] = [];
  for (const start of starts) {
    const { anchor } = start;
    let followed = !anchor || start.head === head ? { head, spot: anchor ?? undefined } : start.followed;
    if (anchor && followed?.head !== head) {
      followed = { head, spot: await finder.find(anchor, start.head) };
      await saveFollowed(db, start.id, followed);
    }
    const [spot, outdated] = [followed?.spot ?? anchor ?? undefined, anchor !== null && !followed?.spot];
    threads.push({ ...start, spot, outdated, replies: replies.filter(({ replyTo }) => replyTo === start.id) });
  }
  return threads;
}

/** What a push prints of its proposals' open threads. */
export async function openThreadLines(repo: Monorepo, proposalIds: number[]): Promise<string[]> {
  const lines: string[] = [];
  for (const { proposalId: id, count } of await countOpenThreads(repo.db, proposalIds)) {
    const [proposal, starts] = await Promise.all([
      readProposal(repo.db, id),
      pageOfThreadStarts(repo.db, id, { state: 'open', limit: THREADS_IN_A_PUSH }),
    ]);
    lines.push(...threadLines(id, count, await threadsOf(repo, proposal, starts)));
  }
  return lines;
}
