import type { TOKENS_API } from '../../core/api/tokens';
import { intersect, readsAll } from '../../core/scopes';
import { findToken, pageOfTokens } from '../../db/tokens';
import { rotateToken, updateToken } from '../../monorepo/tokens/change';
import { mintToken, revokeToken } from '../../monorepo/tokens/tokens';
import { shownHash } from '../auth';
import { orProblem } from '../problem';
import type { Handlers } from './router';

export const tokensHandlers: Handlers<typeof TOKENS_API> = {
  async 'POST /tokens'({ repo, requester, path, ctx, body: { ttlSeconds, ...wanted } }) {
    const readPaths = wanted.readPaths?.map(path) ?? requester.readPaths;
    const token = { ...wanted, readPaths, paths: wanted.paths?.map(path) ?? intersect(requester.paths, readPaths) };
    ctx.set('Cache-Control', 'no-store');
    return orProblem(await mintToken(repo, requester, token, ttlSeconds));
  },
  async 'GET /tokens'({ repo, requester, query: { cursor = '', limit } }) {
    const tokens = await pageOfTokens(repo.db, cursor, limit + 1);
    const items = tokens.slice(0, limit).filter(({ readPaths }) => readsAll(requester, readPaths));
    return { items, next: tokens[limit]?.name ?? null };
  },
  async 'GET /me'({ repo, requester }) {
    return { ...requester, expiresAt: (await findToken(repo.db, requester.name))?.expiresAt ?? null };
  },
  async 'POST /tokens/:name/rotate'({ repo, requester, params, ctx, body }) {
    ctx.set('Cache-Control', 'no-store');
    return orProblem(await rotateToken(repo, requester, params.name, { ...body, shownHash: shownHash(ctx) }));
  },
  async 'PATCH /tokens/:name'({ repo, requester, params, path, body }) {
    const update = { ...body, paths: body.paths?.map(path), readPaths: body.readPaths?.map(path) };
    return orProblem(await updateToken(repo, requester, params.name, update));
  },
  'DELETE /tokens/:name': async ({ repo, requester, params }) =>
    orProblem(await revokeToken(repo, requester, params.name)),
};
