import { z } from 'zod';
import { pageQuery, pageSchema, timestamp, type Contracts } from './contract';
import { outcomeSchema } from './proposal-answers';
import { landingOptions } from './proposals';

const directory = z.string().default('/').describe('The directory whose clones get the branch.');
const name = z.string().regex(/^[^\p{Cc}\p{Cs}]{1,250}$/u, "takes a branch's name");

const branch = z.object({
  path: z.string(),
  name: z.string(),
  commit: z.string(),
  owner: z.string().describe('Who first pushed it.'),
  protected: z.boolean(),
  createdAt: timestamp,
  updatedAt: timestamp,
});

export const BRANCHES_API = {
  'GET /branches': {
    summary: "List a directory's branches other than main",
    access: 'read',
    scope: 'filtered',
    query: z.strictObject({ path: directory, ...pageQuery }),
    response: pageSchema(branch).extend({ enabled: z.boolean().describe('Whether a policy turns branches on there.') }),
  },
  'DELETE /branches/:name': {
    summary: "Delete a branch: one's own, or for an admin any",
    access: ['push'],
    scope: 'filtered',
    params: z.object({ name: name.describe('With each slash as %2F.') }),
    query: z.strictObject({ path: directory }),
    response: branch,
  },
  'POST /operations/:id/backport': {
    summary: "Propose a landing's change to a protected branch: 200 once that has landed, 202 while it has not",
    access: ['push'],
    scope: 'filtered',
    keyed: true,
    body: z.strictObject({
      to: name,
      path: z.string().optional().describe("The branch's directory. Default: the nearest at or above the landing's."),
      ...landingOptions,
    }),
    statuses: [200, 202],
    response: outcomeSchema,
  },
} satisfies Contracts;
