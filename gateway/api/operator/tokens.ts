import { z } from 'zod';
import { ROLES, TOKEN_KINDS, TOKEN_NAME } from '../../../core/access';
import { newSecret } from '../../../core/ids';
import { refusal } from '../../../core/refusal';
import { findToken, pageOfTokens, type TokenRecord } from '../../../db/tokens';
import type { Monorepo } from '../../../monorepo/monorepo';
import { mintToken, revokeToken } from '../../../monorepo/tokens/tokens';
import { DAY_SECONDS } from '../../../runtime/settings/fields';
import { hashSecret } from '../../auth';
import { notFound, orProblem, Problem } from '../../problem';
import { pageQuery, pageSchema, route, type Route } from '../route';
import { requireAdmin } from './admin';

const tokenSchema = z.object({
  name: z.string(),
  kind: z.enum(TOKEN_KINDS),
  paths: z.array(z.string()),
  roles: z.array(z.enum(ROLES)),
  source: z.enum(['settings', 'minted']),
  state: z.enum(['valid', 'expired', 'revoked']),
  createdAt: z.iso.datetime(),
  expiresAt: z.iso.datetime().nullable(),
});

export type TokenDocument = z.output<typeof tokenSchema>;

/** Strict, since a misspelt `paths` would otherwise give a token for everywhere. */
const newTokenSchema = z.strictObject({
  name: z.string().regex(TOKEN_NAME, 'takes up to 64 letters, digits and . _ @ -'),
  kind: z.enum(TOKEN_KINDS).default('user'),
  paths: z.array(z.string().min(1)).min(1).max(1000).optional().describe("By default, the admin's own."),
  roles: z.array(z.enum(ROLES)).max(ROLES.length).default(['push']),
  ttlSeconds: z
    .int()
    .min(1)
    .max(3650 * DAY_SECONDS)
    .default(30 * DAY_SECONDS),
});

function documentOf({ createdAt, expiresAt, ...token }: TokenRecord): TokenDocument {
  return { ...token, createdAt: createdAt.toISOString(), expiresAt: expiresAt?.toISOString() ?? null };
}

async function requireToken({ db }: Monorepo, name: string): Promise<TokenRecord> {
  const token = await findToken(db, name);
  if (!token) throw notFound('No token has that name.', 'See them all: trunkline token list');
  return token;
}

export const TOKEN_ROUTES: Route[] = [
  route({
    method: 'POST',
    path: '/tokens',
    summary: 'Mint a token, whose secret is given this once',
    access: ['admin'],
    body: newTokenSchema,
    status: 201,
    response: tokenSchema.extend({ secret: z.string() }),
    async handle({ repo, requester, path, ctx, body: { ttlSeconds, ...wanted } }) {
      const token = { ...wanted, paths: wanted.paths?.map(path) ?? requester.paths };
      const actor = requireAdmin(requester, token.paths);
      const secret = newSecret();
      orProblem(await mintToken(repo, actor, { token, secretHash: hashSecret(secret), ttlSeconds }));
      ctx.set('Cache-Control', 'no-store');
      return { ...documentOf(await requireToken(repo, token.name)), secret };
    },
  }),
  route({
    method: 'GET',
    path: '/tokens',
    summary: 'List every token there has been, with no secret',
    access: ['admin'],
    query: z.object(pageQuery),
    response: pageSchema(tokenSchema),
    async handle({ repo, query: { cursor = '', limit } }) {
      const tokens = await pageOfTokens(repo.db, cursor, limit + 1);
      return { items: tokens.slice(0, limit).map(documentOf), next: tokens[limit]?.name ?? null };
    },
  }),
  route({
    method: 'DELETE',
    path: '/tokens/:name',
    summary: 'Revoke a minted token, so that even what it has queued does not land',
    access: ['admin'],
    params: z.object({ name: z.string() }),
    response: tokenSchema,
    async handle({ repo, requester, params: { name } }) {
      const { paths, source } = await requireToken(repo, name);
      const actor = requireAdmin(requester, paths);
      if (source === 'settings') {
        const hint = "Remove it from auth.tokens, or delete the data directory's admin-token file; then restart.";
        throw new Problem(refusal('TOKEN_FROM_SETTINGS', `Token ${name} comes from the settings.`, hint));
      }
      await revokeToken(repo, actor, name);
      return documentOf(await requireToken(repo, name));
    },
  }),
];
