import { z } from 'zod';
import { policySchema } from '../policy/document';
import { statementSchema } from '../policy/statement';
import { idParams, numberedPageQuery, pageSchema, timestamp, type Contracts } from './contract';
import { prose } from './proposals';

const version = z.object({
  path: z.string(),
  version: z.int(),
  document: policySchema,
  author: z.string(),
  createdAt: timestamp,
});

export const POLICY_API = {
  'PUT /policies': {
    summary: "Set a directory's policy; the document {} lifts it",
    access: ['admin'],
    scope: 'filtered',
    query: z.object({ path: z.string().min(1) }),
    body: policySchema,
    response: version.extend({ warnings: z.array(z.string()).describe('What is probably a mistake.') }),
  },
  'GET /policies': {
    summary: 'List the policies in force at, above and below a directory',
    access: 'read',
    scope: 'filtered',
    query: z.object({ path: z.string().default('/') }),
    response: pageSchema(version),
  },
  'GET /policies/history': {
    summary: "List every version of a directory's policy, newest first",
    access: 'read',
    scope: 'filtered',
    query: z.object({ path: z.string().min(1), ...numberedPageQuery }),
    response: pageSchema(version),
  },
  'POST /proposals/:id/attestations': {
    summary: 'Submit a signed statement that a check passed or failed',
    access: ['review'],
    scope: 'filtered',
    params: idParams,
    body: z.strictObject({
      statement: prose.describe(
        'JSON: {proposal, path, policyVersion, check, subject, passed, issuer, issuedAt, url?, summary?}.',
      ),
      signature: z.base64().length(88).describe('Ed25519, over the UTF-8 of `statement`.'),
    }),
    response: statementSchema,
  },
} satisfies Contracts;
