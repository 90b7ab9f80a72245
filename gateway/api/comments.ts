import type { COMMENTS_API } from '../../core/api/comments';
import { pageOf } from '../../core/api/contract';
import type { Spot, Thread } from '../../core/proposals/comments';
import { pageOfThreadStarts } from '../../db/proposals/comments';
import { addComment, resolveThread, threadsOf } from '../../monorepo/proposals/comments';
import { orProblem } from '../problem';
import { requireProposal } from './proposals';
import type { Handlers, Reply } from './router';

function describeSpot(spot?: Spot | null): { file: string | null; line: number | null } {
  return { file: spot?.file ?? null, line: spot?.line ?? null };
}

function describe(thread: Thread): Reply<'POST /comments/:id/resolve'> {
  const { spot, anchor, resolvedBy } = thread;
  const original = { ...describeSpot(anchor), quote: anchor?.quote ?? null };
  return { ...thread, ...describeSpot(spot), original, resolved: resolvedBy !== null };
}

export const commentsHandlers: Handlers<typeof COMMENTS_API> = {
  async 'POST /proposals/:id/comments'(call) {
    const comment = orProblem(await addComment(call.repo, call.requester, await requireProposal(call), call.body));
    return { ...comment, ...describeSpot(comment.anchor) };
  },
  async 'GET /proposals/:id/comments'(call) {
    const { repo, query } = call;
    const proposal = await requireProposal(call);
    const starts = await pageOfThreadStarts(repo.db, proposal.id, { ...query, limit: query.limit + 1 });
    const { items, next } = pageOf(starts, query.limit, ({ id }) => id);
    return { items: (await threadsOf(repo, proposal, items)).map(describe), next };
  },
  'POST /comments/:id/resolve': async ({ repo, requester, params, body }) =>
    describe(orProblem(await resolveThread(repo, requester, params.id, body.resolved))),
};
