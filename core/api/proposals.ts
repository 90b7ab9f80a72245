import { z } from 'zod';
import { PROPOSAL_STATES } from '../proposals/rules';
import { BYTES, commitId, idParams, numberedPageQuery, pageSchema, type Contracts } from './contract';
import { detailSchema, outcomeSchema, previewSchema, proposalSchema, revisionSchema } from './proposal-answers';
import { commitSchema, since } from './reads';

const LONGEST_MESSAGE = 100_000;
const LONGEST_WAIT_SECONDS = 300;

export const prose = z.string().min(1).max(10_000);
/** Prose that is not blank, and that the database can hold. */
export const words = prose
  .regex(/\S/, 'takes some text')
  .regex(/^[^\0\p{Cs}]*$/u, 'cannot hold a NUL, or half of a surrogate pair');

const identityPart = z
  .string()
  .trim()
  .regex(/^[^<>\p{Cc}]{1,256}$/u, 'takes up to 256 characters, with no < or > and no control character');

const editSchema = z
  .strictObject({ old: z.string().min(1), new: z.string() })
  .refine((edit) => edit.old !== edit.new, 'old and new are the same');

const fileSchema = z
  .strictObject({
    path: z.string().describe("Relative to the commit's directory."),
    content: z.string().optional(),
    edits: z
      .array(editSchema)
      .min(1)
      .max(100)
      .optional()
      .describe('In order. Each replaces exact text, which must occur once.'),
    from: z.string().optional().describe('Renames this file or directory, before any content or edits.'),
    encoding: z.enum(['utf8', 'utf-8', 'base64']).default('utf8'),
    executable: z.boolean().optional().describe('By default a file keeps its mode.'),
    delete: z.boolean().default(false),
  })
  .refine(
    (file) => file.delete === ((file.content ?? file.edits ?? file.from) === undefined),
    'takes either content or delete: true, or edits or from',
  )
  .refine(({ content, edits }) => content === undefined || !edits, 'takes content or edits, not both')
  .refine(
    ({ content = '', encoding }) => encoding !== 'base64' || /^[A-Za-z0-9+/\s]*(=\s*){0,2}$/.test(content),
    'content is not base64',
  );

export const landingOptions = {
  draft: z.boolean().optional().describe('Publishes, and does not land.'),
  wait: z.boolean().optional().describe('Waits through a block.'),
  fence: z.int().min(1).optional().describe('The fencing token of an exclusive lease.'),
};

export const PROPOSALS_API = {
  'GET /proposals': {
    summary: 'List proposals, or those that wait for the caller',
    access: 'read',
    scope: 'filtered',
    query: z.object({
      path: z.string().optional().describe('At or below this directory.'),
      state: z
        .enum([...PROPOSAL_STATES, 'active'])
        .optional()
        .describe('`active` is open, blocked or rejected.'),
      owner: z.string().optional().describe('`me` is the caller, unless a token has that name. It implies `active`.'),
      waitingFor: z.literal('me').optional().describe("Those that the caller's word would move on, oldest first."),
      order: z
        .enum(['newest', 'oldest'])
        .optional()
        .describe('By default the newest come first, or with `me` the oldest.'),
      ...numberedPageQuery,
    }),
    response: pageSchema(proposalSchema.extend({ ageSeconds: z.int().optional().describe('With the oldest first.') })),
  },
  'GET /proposals/:id': {
    summary: 'Show a proposal, with its reviews and attestations',
    access: 'read',
    scope: 'filtered',
    params: idParams,
    query: z.object({
      waitSeconds: z.coerce
        .number<number | string>()
        .min(0)
        .max(LONGEST_WAIT_SECONDS)
        .default(0)
        .describe('Waits up to this long for its state to change. One that has ended is given at once.'),
      state: z.enum(PROPOSAL_STATES).optional().describe('The state that you last saw, so that no change is missed.'),
      revision: z.coerce.number<number | string>().int().optional().describe('Also ends the wait once it has another.'),
    }),
    response: detailSchema,
  },
  'GET /proposals/:id/diff': {
    summary: "Get a proposal's patch, from its merge base to its head",
    access: 'read',
    scope: 'filtered',
    params: idParams,
    query: z.object({
      since,
    }),
    response: BYTES,
  },
  'GET /proposals/:id/commits': {
    summary: "List a proposal's commits with their messages, parents first",
    access: 'read',
    scope: 'filtered',
    params: idParams,
    query: z.object(numberedPageQuery),
    response: pageSchema(commitSchema),
  },
  'GET /proposals/:id/revisions': {
    summary: 'List every head that a proposal has had, oldest first',
    access: 'read',
    scope: 'filtered',
    params: idParams,
    query: z.object(numberedPageQuery),
    response: pageSchema(revisionSchema),
  },
  'GET /proposals/:id/preview': {
    summary: 'Show what integrating a proposal would do now, and change nothing',
    access: 'read',
    scope: 'filtered',
    params: idParams,
    response: previewSchema,
  },
  'POST /proposals/:id/reviews': {
    summary: 'Approve a head, or request changes to it',
    access: ['review'],
    scope: 'filtered',
    params: idParams,
    body: z
      .strictObject({
        head: commitId,
        base: z
          .string()
          .regex(/^[0-9a-f]{7,40}$/, 'takes at least 7 digits of a commit id')
          .optional()
          .describe('Refuses if the change now starts from another commit.'),
        decision: z.enum(['approve', 'request-changes']),
        hold: z
          .boolean()
          .optional()
          .describe('The request for changes stands, whatever is pushed, until it is lifted.'),
        comment: prose.optional(),
      })
      .refine(({ hold, decision }) => !hold || decision === 'request-changes', 'hold goes only with request-changes'),
    response: proposalSchema,
  },
  'POST /proposals/:id/lift': {
    summary: "End a reviewer's requests for changes and holds, without approving",
    access: ['review'],
    scope: 'filtered',
    params: idParams,
    body: z.strictObject({
      reviewer: z.string().optional().describe("By default the caller. Another's takes an admin."),
    }),
    response: proposalSchema,
  },
  'POST /proposals/:id/provenance': {
    summary: 'Record how the agent made a head of its own',
    access: ['push'],
    scope: 'filtered',
    params: idParams,
    body: z.strictObject({ head: commitId, model: prose, task: prose, checks: z.array(prose).max(100).default([]) }),
    response: proposalSchema,
  },
  'POST /proposals/:id/close': {
    summary: 'Withdraw a proposal',
    access: ['push'],
    scope: 'filtered',
    params: idParams,
    response: proposalSchema,
  },
  'POST /proposals/:id/adopt': {
    summary: "Take over a proposal whose owner's token has ended or, as an admin, hand any proposal over",
    access: ['push'],
    scope: 'filtered',
    params: idParams,
    body: z.strictObject({
      owner: z.string().min(1).optional().describe('By default the caller. Another takes an admin.'),
    }),
    response: proposalSchema,
  },
  'POST /proposals/:id/integrate': {
    summary: 'Land a proposal if policy allows: 200 once it has landed, 202 while it is blocked',
    access: ['push', 'review'],
    scope: 'filtered',
    keyed: true,
    params: idParams,
    body: z.strictObject({
      head: commitId.optional().describe('Refuses if the proposal is at another.'),
      fence: landingOptions.fence.describe("The fencing token of the owner's exclusive lease."),
      wait: landingOptions.wait,
      override: words.optional().describe('Why an admin lands it without what it lacks. It needs `allowOverride`.'),
    }),
    statuses: [200, 202],
    response: outcomeSchema,
  },
  'POST /commits': {
    summary: 'Commit files with no clone, as a proposal: 200 once it has landed, 202 while it has not',
    access: ['push'],
    scope: 'filtered',
    keyed: true,
    body: z.strictObject({
      path: z.string().describe('The directory whose main takes the commit.'),
      message: z
        .string()
        .trim()
        .min(1)
        .max(LONGEST_MESSAGE)
        .regex(/^[^\0]*$/, 'cannot hold a NUL'),
      author: z.strictObject({ name: identityPart, email: identityPart }),
      base: commitId
        .optional()
        .describe("The commit that the files were read from: the directory's, or the root's. By default the tip."),
      files: z.array(fileSchema).min(1),
      proposal: z
        .int()
        .min(1)
        .optional()
        .describe("Adds the commit to the head of this proposal, which is the caller's."),
      replace: z
        .boolean()
        .optional()
        .describe("With proposal: the commit is made on base, and replaces the proposal's."),
      ...landingOptions,
    }),
    statuses: [200, 202],
    response: outcomeSchema,
  },
  'POST /operations/:id/revert': {
    summary: 'Propose undoing a whole landing: 200 once that has landed, 202 while it has not',
    access: ['push'],
    scope: 'filtered',
    keyed: true,
    body: z.strictObject(landingOptions),
    statuses: [200, 202],
    response: outcomeSchema,
  },
} satisfies Contracts;
