import type { TOKENS_API } from '../../core/api/tokens';
import { pageOfTokens } from '../../db/tokens';
import { mintToken, revokeToken } from '../../monorepo/tokens/tokens';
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
  'DELETE /tokens/:name': async ({ repo, requester, params }) =>
    orProblem(await revokeToken(repo, requester, params.name)),
};
