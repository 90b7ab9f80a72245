import { z } from 'zod';
import { idParams, numberedPageQuery, pageSchema, timestamp, type Contracts } from './contract';
import { words } from './proposals';

const comment = z.object({
  id: z.int(),
  proposalId: z.int(),
  replyTo: z.int().nullable().describe('The first comment of its thread, whose id the thread has too.'),
  author: z.string(),
  body: z.string(),
  head: z.string().describe('The head that it was written about.'),
  createdAt: timestamp,
});

const place = {
  file: z.string().nullable().describe('From the root. Null for the whole proposal.'),
  line: z.int().nullable(),
};

const thread = comment.extend({
  ...place,
  outdated: z.boolean().describe('Its line has been changed, so `file` and `line` are not those of the present head.'),
  original: z.object({ ...place, quote: z.string().nullable() }).describe('Its place in `head`, and that line.'),
  resolved: z.boolean(),
  resolvedBy: z.string().nullable(),
  replies: z.array(comment),
});

export const COMMENTS_API = {
  'POST /proposals/:id/comments': {
    summary: 'Comment on a line, a file or a whole proposal, or reply in a thread',
    access: ['push', 'review'],
    scope: 'filtered',
    params: idParams,
    body: z
      .strictObject({
        body: words,
        file: z.string().min(1).optional().describe("From the monorepo's root."),
        line: z.int32().min(1).optional().describe('As the head has it.'),
        replyTo: z.int().min(1).optional().describe('Any comment of the thread.'),
        head: z
          .string()
          .regex(/^[0-9a-f]{7,40}$/, 'takes at least 7 digits of a commit id')
          .optional()
          .describe('The head that you read. By default, the present one.'),
      })
      .refine(({ file, line }) => line === undefined || file !== undefined, 'line goes only with file')
      .refine(
        ({ file, replyTo }) => file === undefined || replyTo === undefined,
        "a reply has its thread's file and line",
      ),
    statuses: [201],
    response: comment.extend(place),
  },
  'GET /proposals/:id/comments': {
    summary: "List a proposal's threads, oldest first, each at its line in the present head",
    access: 'read',
    scope: 'filtered',
    params: idParams,
    query: z.object({ state: z.enum(['open', 'resolved']).optional(), ...numberedPageQuery }),
    response: pageSchema(thread),
  },
  'POST /comments/:id/resolve': {
    summary: 'Resolve the thread that a comment is in, or reopen it',
    access: ['push', 'review'],
    scope: 'filtered',
    params: idParams,
    body: z.strictObject({ resolved: z.boolean().default(true) }),
    response: thread,
  },
} satisfies Contracts;
