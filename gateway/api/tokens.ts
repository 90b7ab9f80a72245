import type { TOKENS_API } from '../../core/api/tokens';
import { findToken, pageOfTokens } from '../../db/tokens';
import { rotateToken, updateToken } from '../../monorepo/tokens/change';
import { mintToken, revokeToken } from '../../monorepo/tokens/tokens';
import { shownHash } from '../auth';
import { orProblem } from '../problem';
import type { Handlers } from './router';

export const tokensHandlers: Handlers<typeof TOKENS_API> = {
  async 'POST /tokens'({ repo, requester, path, ctx, body: { ttlSeconds, ...wanted } }) {
    const token = { ...wanted, paths: wanted.paths?.map(path) ?? requester.paths };
    ctx.set('Cache-Control', 'no-store');
    return orProblem(await mintToken(repo, requester, token, ttlSeconds));
  },
  async 'GET /tokens'({ repo, query: { cursor = '', limit } }) {
    const tokens = await pageOfTokens(repo.db, cursor, limit + 1);
    return { items: tokens.slice(0, limit), next: tokens[limit]?.name ?? null };
  },
  async 'GET /me'({ repo, requester }) {
    return { ...requester, expiresAt: (await findToken(repo.db, requester.name))?.expiresAt ?? null };
  },
  async 'POST /tokens/:name/rotate'({ repo, requester, params, ctx, body }) {
    ctx.set('Cache-Control', 'no-store');
    return orProblem(await rotateToken(repo, requester, params.name, { ...body, shownHash: shownHash(ctx) }));
  },
  async 'PATCH /tokens/:name'({ repo, requester, params, path, body }) {
    return orProblem(await updateToken(repo, requester, params.name, { ...body, paths: body.paths?.map(path) }));
  },
  'DELETE /tokens/:name': async ({ repo, requester, params }) =>
    orProblem(await revokeToken(repo, requester, params.name)),
};
