import { z } from 'zod';
import { ROLES, TOKEN_KINDS, TOKEN_NAME } from '../access';
import { pageQuery, pageSchema, timestamp, type Contracts } from './contract';

const DAY_SECONDS = 86_400;

const token = z.object({
  name: z.string(),
  kind: z.enum(TOKEN_KINDS),
  paths: z.array(z.string()),
  roles: z.array(z.enum(ROLES)),
  source: z.enum(['settings', 'minted']),
  state: z.enum(['valid', 'expired', 'revoked']),
  createdAt: timestamp,
  expiresAt: timestamp.nullable(),
});

export const TOKENS_API = {
  'POST /tokens': {
    summary: 'Mint a token, whose secret is given this once',
    access: ['admin'],
    // Strict, since a misspelt `paths` would otherwise give a token for everywhere.
    body: z.strictObject({
      name: z.string().regex(TOKEN_NAME, 'takes up to 64 letters, digits and . _ @ -'),
      kind: z.enum(TOKEN_KINDS).default('user'),
      paths: z.array(z.string().min(1)).min(1).max(1000).optional().describe("By default, the admin's own."),
      roles: z.array(z.enum(ROLES)).max(ROLES.length).default(['push']),
      ttlSeconds: z
        .int()
        .min(1)
        .max(3650 * DAY_SECONDS)
        .default(30 * DAY_SECONDS),
    }),
    statuses: [201],
    response: token.extend({ secret: z.string() }),
  },
  'GET /tokens': {
    summary: 'List every token there has been, with no secret',
    access: ['admin'],
    query: z.object(pageQuery),
    response: pageSchema(token),
  },
  'DELETE /tokens/:name': {
    summary: 'Revoke a minted token, so that even what it has queued does not land',
    access: ['admin'],
    response: token,
  },
} satisfies Contracts;
