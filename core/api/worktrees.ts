import { z } from 'zod';
import { numberedPageQuery, pageSchema, timestamp, type Contracts } from './contract';

const LONGEST_HOLD_SECONDS = 7 * 86_400;

const worktreeSchema = z.object({
  id: z.string(),
  state: z.string().describe('active, retiring or archived'),
  owner: z.string(),
  host: z.string(),
  path: z.string().nullable(),
  repo: z.string().nullable(),
  directory: z.string(),
  branch: z.string(),
  base: z.string(),
  baseCommit: z.string(),
  holder: z.string().nullable(),
  heldUntil: timestamp.nullable(),
  saved: z.object({ ref: z.string(), restore: z.string() }).nullable().describe('What a forced archive saved'),
  createdAt: timestamp,
});

const count = z.int().nullable();

const inspectedSchema = worktreeSchema.extend({
  status: z
    .object({
      head: z.string(),
      checkedOut: z.string().nullable(),
      unfinished: z.string().nullable(),
      modified: z.int(),
      untracked: z.int(),
      ahead: count,
      behind: count,
      unlanded: count,
    })
    .nullable(),
  problem: z.string().nullable().describe('Why a worktree that should have a status has none'),
});

const changedSchema = worktreeSchema.extend({ operationId: z.string(), notes: z.array(z.string()) });

const status = z.stringbool().default(true).describe('false leaves out the status, which the host must work out');
const holder = z
  .string()
  .regex(/^\w[\w.@:-]{0,127}$/, 'takes up to 128 letters, digits and . _ @ : -')
  .optional()
  .describe("Tells apart agents that share a token. The default is the token's name");

const merging = {
  keyed: true,
  body: z.strictObject({ holder }),
  response: changedSchema.extend({ merged: z.string(), head: z.string() }),
} as const;

export const WORKTREES_API = {
  'GET /worktrees': {
    summary: 'List worktrees, oldest first',
    access: 'token',
    scope: 'root',
    query: z.object({
      ...numberedPageQuery,
      path: z.string().optional(),
      owner: z.string().optional(),
      host: z.string().optional(),
      name: z.string().optional(),
      directory: z.string().optional(),
      archived: z.stringbool().default(false),
      status,
    }),
    response: pageSchema(inspectedSchema),
  },
  'GET /worktrees/:id': {
    summary: 'Get a worktree, with its dirt and its commits ahead, behind and not yet landed',
    access: 'token',
    scope: 'root',
    query: z.object({ status }),
    response: inspectedSchema,
  },
  'POST /worktrees/:id/hold': {
    summary: "Take or renew a worktree's lease",
    access: ['worktree'],
    scope: 'root',
    body: z.strictObject({ holder, ttlSeconds: z.int().min(1).max(LONGEST_HOLD_SECONDS).default(900) }),
    response: worktreeSchema,
  },
  'POST /worktrees/:id/release': {
    summary: "Give up a worktree's lease",
    access: ['worktree'],
    scope: 'root',
    body: z.strictObject({ holder }),
    response: worktreeSchema,
  },
  'POST /worktrees': {
    summary:
      'Make a worktree of a monorepo directory or of a checkout; a repeat answers 200, or 410 once it is archived',
    access: ['worktree'],
    scope: 'root',
    keyed: true,
    body: z
      .strictObject({
        name: z.string(),
        path: z.string().min(1).optional().describe('A directory of the monorepo'),
        repo: z
          .string()
          .regex(/^\/\P{Cc}{0,4095}$/u, 'takes an absolute path')
          .optional()
          .describe('A checkout under a worktree root'),
        base: z.string().optional(),
        host: z.string().optional(),
      })
      .refine(({ path, repo }) => (path === undefined) !== (repo === undefined), 'give either path or repo'),
    statuses: [201, 200],
    response: changedSchema,
  },
  'POST /worktrees/:id/update': {
    summary: "Merge a worktree's base into it",
    access: ['worktree'],
    scope: 'root',
    ...merging,
  },
  'POST /worktrees/:id/merge': {
    summary: "Merge a worktree's branch into its base",
    access: ['worktree'],
    scope: 'root',
    ...merging,
  },
  'POST /worktrees/:id/archive': {
    summary: 'Remove a worktree and its branch; 409 if work could be lost',
    access: ['worktree'],
    scope: 'root',
    keyed: true,
    body: z.strictObject({
      force: z.boolean().default(false).describe('Save unsaved work under a ref instead of refusing'),
      discardIgnored: z.boolean().default(false).describe('Delete ignored files for good'),
    }),
    response: changedSchema,
  },
} satisfies Contracts;
