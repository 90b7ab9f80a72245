import { z } from 'zod';
import { MISSING_KINDS } from '../policy/ruling';
import { PROPOSAL_STATES } from '../proposals/rules';
import { refusalSchema, timestamp } from './contract';

const missingSchema = z.object({
  kind: z.enum(MISSING_KINDS),
  path: z.string(),
  message: z.string(),
  hint: z.string().describe('The command that supplies it.'),
  proposalId: z.int().optional().describe('The parent, or the proposal that was objected to or superseded a commit.'),
  reviewer: z.string().optional().describe('Who asked for changes.'),
  train: z
    .object({ name: z.string(), by: z.enum(['runner', 'issuer']) })
    .optional()
    .describe('For a check that has a train: which, and who gives its results.'),
  hold: z.boolean().optional().describe('That request stands until it is lifted.'),
  from: z.array(z.string()).optional().describe('The names and groups that can give it. Absent if any reviewer can.'),
  except: z.array(z.string()).optional().describe('Who cannot: its authors, and whoever has approved.'),
  check: z
    .object({ name: z.string(), bind: z.enum(['candidate', 'head']), subject: z.string(), policyVersion: z.int() })
    .optional(),
});

export const proposalSchema = z.object({
  id: z.int(),
  path: z.string(),
  branch: z.string().nullable().describe('The protected branch that it is for. Null for main.'),
  head: z.string(),
  state: z.enum(PROPOSAL_STATES),
  title: z.string(),
  owner: z.string(),
  topic: z.string().nullable(),
  revision: z.int().describe('Rises with every change to the proposal. Its heads are numbered apart.'),
  parentId: z.int().nullable().describe('The proposal that it is stacked on.'),
  reason: z.string().describe('Why it is in this state.'),
  hint: z.string().nullable().describe('The commands that lead on from there, one to a line.'),
  missing: z.array(missingSchema).describe('What it lacked when it was last blocked.'),
  candidates: z.array(
    z.object({ path: z.string(), tree: z.string(), commit: z.string(), ref: z.string(), checks: z.array(z.string()) }),
  ),
  operationId: z.string().nullable().describe("This head's integration."),
  refusal: refusalSchema.nullable(),
  landedCommit: z.string().nullable(),
  override: z
    .object({ by: z.string(), reason: z.string(), waived: z.array(z.string()) })
    .nullable()
    .describe('Who made it land without what it lacked.'),
  createdAt: timestamp,
  updatedAt: timestamp,
});

/** The answer to a request that a proposal land. */
export const outcomeSchema = proposalSchema.extend({ rootCommit: z.string().nullable(), notes: z.array(z.string()) });

export const detailSchema = proposalSchema.extend({
  warnings: z.array(z.string()).describe('For its reviewers, as when it moves a directory out from under its policy.'),
  base: z.string().nullable().describe('The merge base when the head was published.'),
  commits: z.array(z.string()).describe('What main lacked then, parents first.'),
  authors: z.array(z.string()).describe('None of them can approve it.'),
  provenance: z.object({ model: z.string(), task: z.string(), checks: z.array(z.string()) }).nullable(),
  reviews: z.array(
    z.object({
      reviewer: z.string(),
      head: z.string(),
      base: z.string().nullable(),
      decision: z.string(),
      hold: z.boolean(),
      liftedBy: z.string().nullable(),
      comment: z.string().nullish(),
      createdAt: timestamp,
    }),
  ),
  checks: z
    .array(z.object({ name: z.string(), path: z.string(), subject: z.string(), passed: z.boolean(), by: z.string() }))
    .describe('The latest results for its present revision. `by` is an issuer, or a run and its number.'),
  stack: z
    .array(z.object({ id: z.int(), state: z.enum(PROPOSAL_STATES), title: z.string(), parentId: z.int().nullable() }))
    .describe('Those that it waits for, itself, and those that wait for it, lowest first. Empty if it stands alone.'),
  attestations: z.array(z.object({ statement: z.string(), signature: z.string() })),
});

export const revisionSchema = z.object({
  number: z.int(),
  head: z.string(),
  base: z.string().nullable(),
  commits: z.array(z.string()),
  title: z.string(),
  pusher: z.string(),
  createdAt: timestamp,
});

export const previewSchema = z.object({
  outcome: z.enum(['lands', 'present', 'blocked', 'refused']).describe('`present`: main has the head already.'),
  head: z.string(),
  tree: z.string().nullable().describe("The directory's tree, if it lands."),
  missing: z.array(missingSchema),
  candidates: z.array(z.object({ path: z.string(), tree: z.string() })),
  conflicts: z.array(z.string()),
  refusal: refusalSchema.nullable(),
  warnings: z.array(z.string()),
});
