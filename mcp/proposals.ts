import { z } from 'zod';
import { RefusedError, type Answer } from '../client';
import type { Page } from '../core/api/contract';
import { invalidRequest } from '../core/refusal';
import { propose } from './propose';
import { awaitJudged, awaitNews, tellStatus } from './status';
import { clip, cursor, fittingPage, id, lines, READ_ONLY, tool, type Get, type Tool } from './tool';

/** Hosts commonly give up on a call after a minute. */
const LONGEST_WAIT_SECONDS = 50;
const ADDS = { readOnlyHint: false, destructiveHint: false, idempotentHint: false };

type Brief = Pick<Answer<'GET /proposals/:id'>, 'id' | 'state' | 'owner' | 'title' | 'reason'>;

function needed<T>(value: T | undefined, what: string): T {
  if (value === undefined) throw new RefusedError(invalidRequest(`This needs ${what}.`));
  return value;
}

export const PROPOSAL_TOOLS: Record<string, Tool> = {
  propose,

  list_proposals: tool({
    description: 'List the proposals that have not landed or been closed.',
    hints: READ_ONLY,
    input: z.strictObject({
      only: z.enum(['mine', 'to_review']).optional().describe('to_review: those that wait for your review.'),
      cursor,
    }),
    async run({ api, me }, { only, cursor }) {
      const filter = only === 'to_review' ? ({ waitingFor: 'me' } as const) : { owner: only && me.name };
      const get: Get<Page<Brief>> = async (limit) => {
        const { items, next } = await api.call('GET /proposals', {
          query: { ...filter, state: 'active', cursor, limit },
        });
        return {
          items: items.map(({ id, state, owner, title, reason }) => ({
            id,
            state,
            owner,
            title,
            reason: clip(reason, 300),
          })),
          next,
        };
      };
      const show = (one: Brief): string => `${one.id}  ${one.state}  ${one.owner}: ${one.title}\n    ${one.reason}`;
      const { page, listing } = await fittingPage(30, get, show, 'None.');
      return { text: listing, facts: page };
    },
  }),

  get_proposal: tool({
    description:
      "See or wait for a proposal: its state, what it lacks, its reviews and open comment threads, the end of a failed check's log, and the next step.",
    hints: READ_ONLY,
    input: z.strictObject({
      proposal: id,
      waitSeconds: z
        .number()
        .optional()
        .describe(
          `First waits, up to ${LONGEST_WAIT_SECONDS} s, until it lands, is rejected, or gets a review or a comment.`,
        ),
      cursor,
    }),
    async run({ api, me }, { proposal, waitSeconds, cursor }) {
      if (waitSeconds) await awaitNews(api, proposal, Math.min(waitSeconds, LONGEST_WAIT_SECONDS));
      return tellStatus({ api, me }, proposal, cursor);
    },
  }),

  comment: tool({
    description:
      'Comment on a proposal, or on a file or a line of it. With replyTo, answer a thread, resolve it, or both.',
    roles: ['push', 'review'],
    hints: ADDS,
    input: z.strictObject({
      proposal: id,
      body: z.string().min(1).optional(),
      path: z.string().optional().describe('A file, from the root.'),
      line: id.optional().describe('As the proposal has it.'),
      replyTo: id.optional().describe("The thread's number."),
      resolve: z.boolean().optional().describe('Marks that thread as dealt with.'),
    }),
    async run({ api }, { proposal, body, path: file, line, replyTo, resolve }) {
      const resolving = resolve ? needed(replyTo, 'replyTo, to know which thread to resolve') : undefined;
      const text = resolving ? body : needed(body, 'body, the text of the comment');
      const params = { id: proposal };
      const made = text
        ? await api.call('POST /proposals/:id/comments', { params, body: { body: text, file, line, replyTo } })
        : undefined;
      if (resolving) await api.call('POST /comments/:id/resolve', { params: { id: resolving }, body: {} });
      const thread = made?.replyTo ?? made?.id ?? resolving;
      const done = lines(made && `Commented in thread ${thread}.`, resolve && `Thread ${thread} is resolved.`);
      return { text: done, facts: { thread, resolved: resolve ?? false } };
    },
  }),

  review: tool({
    description: "Approve another's proposal, or ask for changes. Read it with diff first.",
    roles: ['review'],
    hints: { ...ADDS, idempotentHint: true },
    input: z.strictObject({
      proposal: id,
      head: z.string().describe('The commit that you read, as diff or get_proposal named it.'),
      decision: z.enum(['approve', 'request-changes']),
      comment: z.string().optional(),
    }),
    async run({ api, me }, { proposal, ...body }) {
      const params = { id: proposal };
      const lacked = JSON.stringify((await api.call('GET /proposals/:id', { params })).missing);
      await api.call('POST /proposals/:id/reviews', { params, body });
      await awaitJudged(api, proposal, (missing) => JSON.stringify(missing) !== lacked);
      return tellStatus({ api, me }, proposal);
    },
  }),

  finish_proposal: tool({
    description: 'Land a draft, or close a proposal without landing it. A proposal that is no draft lands by itself.',
    roles: ['push', 'review'],
    hints: { readOnlyHint: false, destructiveHint: true, idempotentHint: true },
    input: z.strictObject({
      proposal: id,
      action: z.enum(['land', 'close']),
      head: z.string().optional().describe('Lands only if the proposal is still at this commit.'),
      fence: id.optional().describe('From your exclusive lease.'),
    }),
    async run({ api, me }, { proposal, action, ...body }) {
      const params = { id: proposal };
      if (action === 'land') await api.call('POST /proposals/:id/integrate', { params, body });
      else await api.call('POST /proposals/:id/close', { params });
      return tellStatus({ api, me }, proposal);
    },
  }),

  lease: tool({
    description: 'Claim a file or a directory for a time, before a wide change. Small changes need none.',
    roles: ['push'],
    hints: ADDS,
    input: z.strictObject({
      action: z.enum(['take', 'renew', 'release']),
      path: z.string().optional().describe('To take.'),
      exclusive: z.boolean().optional().describe('Keeps others from landing there. Otherwise they are only warned.'),
      reason: z.string().optional(),
      lease: id.optional().describe('To renew or release.'),
      seconds: id.optional().describe('Default: 900.'),
    }),
    async run({ api }, { action, path, exclusive, reason, lease, seconds: ttlSeconds = 900 }) {
      const params = (): { id: number } => ({ id: needed(lease, "lease, the lease's number") });
      if (action === 'release') {
        await api.call('DELETE /leases/:id', { params: params() });
        return { text: `Released lease ${lease}.`, facts: { lease, released: true } };
      }
      const wanted = { mode: exclusive ? 'exclusive' : 'soft', ttlSeconds, reason } as const;
      const held = await (action === 'take'
        ? api.call('POST /leases', { body: { scope: needed(path, 'path'), ...wanted } })
        : api.call('POST /leases/:id/renew', { params: params(), body: { ttlSeconds } }));
      const fence = held.mode === 'exclusive' ? held.fencingToken : undefined;
      const text = `Lease ${held.id} on ${held.scope} is yours until ${held.expiresAt}.`;
      return {
        text: fence ? `${text} To land there, give propose fence: ${fence}` : text,
        facts: { lease: held.id, path: held.scope, expiresAt: held.expiresAt, fence },
      };
    },
  }),
};
