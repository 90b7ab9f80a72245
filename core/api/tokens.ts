import { z } from 'zod';
import { GROUP_HELP, NAME_HELP, ROLES, TOKEN_KINDS, TOKEN_NAME } from '../access';
import { pageQuery, pageSchema, timestamp, type Contracts } from './contract';

const DAY_SECONDS = 86_400;

const name = z.string().regex(TOKEN_NAME, NAME_HELP);
const paths = z.array(z.string().min(1)).min(1).max(1000);
const roles = z.array(z.enum(ROLES)).max(ROLES.length);
const groups = z.array(z.string().regex(TOKEN_NAME, GROUP_HELP)).max(100);
const ttlSeconds = z
  .int()
  .min(1)
  .max(3650 * DAY_SECONDS);

const identity = z.object({
  name: z.string(),
  kind: z.enum(TOKEN_KINDS),
  paths: z.array(z.string()),
  readPaths: z.array(z.string()),
  roles: z.array(z.enum(ROLES)),
  groups: z.array(z.string()),
});

const token = identity.extend({
  source: z.enum(['settings', 'minted']),
  state: z.enum(['valid', 'expired', 'revoked']),
  createdAt: timestamp,
  expiresAt: timestamp.nullable(),
});

export const TOKENS_API = {
  'POST /tokens': {
    summary: 'Mint a token, whose secret is given this once',
    access: ['admin'],
    scope: 'filtered',
    // Strict, since a misspelt `paths` would otherwise give a token for everywhere.
    body: z.strictObject({
      name,
      kind: z.enum(TOKEN_KINDS).default('user'),
      paths: paths.optional().describe("Where it may write. By default the admin's own, within `readPaths`."),
      readPaths: paths.optional().describe("Where it may read. By default the admin's own."),
      roles: roles.default(['push']),
      groups: groups.default([]).describe('Giving one takes an admin of /.'),
      ttlSeconds: ttlSeconds.default(30 * DAY_SECONDS),
    }),
    statuses: [201],
    response: token.extend({ secret: z.string() }),
  },
  'GET /tokens': {
    summary: 'List every token there has been, with no secret',
    access: ['admin'],
    scope: 'filtered',
    query: z.object(pageQuery),
    response: pageSchema(token),
  },
  'GET /me': {
    summary: "Show the caller's own token",
    access: 'token',
    scope: 'none',
    response: identity.extend({ expiresAt: timestamp.nullable() }),
  },
  'POST /tokens/:name/rotate': {
    summary: 'Give a token a new secret, even after it has expired; for an admin of /, or the token itself',
    access: 'token',
    scope: 'none',
    body: z.strictObject({
      overlapSeconds: z
        .int()
        .min(0)
        .max(30 * DAY_SECONDS)
        .default(0)
        .describe('How long the old secret goes on working.'),
      ttlSeconds: ttlSeconds
        .optional()
        .describe('By default, as long as it was last given. A token that rotates itself keeps its expiry.'),
    }),
    response: token.extend({ secret: z.string() }),
  },
  'PATCH /tokens/:name': {
    summary: "Replace a minted token's paths, read paths, roles, groups or expiry",
    access: ['admin'],
    scope: 'root',
    body: z
      .strictObject({ paths, readPaths: paths, roles, groups, ttlSeconds: ttlSeconds.describe('From now.') })
      .partial()
      .refine((body) => Object.keys(body).length > 0, 'takes paths, readPaths, roles, groups or ttlSeconds'),
    response: token,
  },
  'DELETE /tokens/:name': {
    summary: 'Revoke a minted token, so that even what it has queued does not land',
    access: ['admin'],
    scope: 'filtered',
    response: token,
  },
} satisfies Contracts;
