import type { Context } from 'koa';
import type { SESSIONS_API } from '../../core/api/sessions';
import { hashSecret } from '../../core/ids';
import { refusal } from '../../core/refusal';
import { closeSession, LIFE_SECONDS, openSession } from '../../monorepo/tokens/sessions';
import { requireOwnPage, SESSION_COOKIE, shownHash } from '../auth';
import { pageUrl } from '../pages';
import { Problem } from '../problem';
import { API_PREFIX, type Handlers } from './router';

const UNKNOWN = refusal(
  'UNAUTHENTICATED',
  'That token is not valid, or that link has expired or was used.',
  'Get a new link: trunkline open',
);
const NEEDS_TOKEN = refusal('UNAUTHENTICATED', 'A session cannot make a link.', 'Use the token itself: trunkline open');

/** The page's own origin tells whether a proxy in front speaks TLS. */
function setCookie(ctx: Context, secret: string, seconds: number): void {
  const secure = ctx.get('Origin').startsWith('https:') ? '; Secure' : '';
  ctx.set(
    'Set-Cookie',
    `${SESSION_COOKIE}=${secret}; Path=${API_PREFIX}; Max-Age=${seconds}; HttpOnly; SameSite=Strict${secure}`,
  );
  ctx.set('Cache-Control', 'no-store');
}

export const sessionsHandlers: Handlers<typeof SESSIONS_API> = {
  'GET /site'({ repo: { settings, workflows } }) {
    const ui = settings.temporalUiUrl?.replace(/\/$/, '');
    return Promise.resolve({
      hasTokens: settings.auth.mode !== 'none',
      workflowsUrl: ui ? `${ui}/namespaces/${encodeURIComponent(workflows.settings.namespace)}/workflows` : null,
    });
  },
  async 'POST /session'({ repo, auth, ctx, body: { secret } }) {
    if (ctx.get('Origin')) requireOwnPage(ctx, repo.settings);
    const tokenHash = (await closeSession(repo, 'link', secret)) ?? hashSecret(secret);
    const requester = await auth.identify(tokenHash);
    if (!requester) throw new Problem(UNKNOWN);
    setCookie(ctx, await openSession(repo, 'session', tokenHash), LIFE_SECONDS.session);
    return { name: requester.name };
  },
  async 'DELETE /session'({ repo, ctx }) {
    const secret = ctx.cookies.get(SESSION_COOKIE);
    if (secret) {
      requireOwnPage(ctx, repo.settings);
      await closeSession(repo, 'session', secret);
      setCookie(ctx, '', 0);
    }
    return {};
  },
  async 'POST /session/links'({ repo, ctx }) {
    const home = pageUrl(ctx, repo.settings, '');
    if (repo.settings.auth.mode === 'none') return { url: home, expiresInSeconds: LIFE_SECONDS.link };
    // Otherwise a session could renew itself for ever.
    if (!ctx.get('Authorization')) throw new Problem(NEEDS_TOKEN);
    ctx.set('Cache-Control', 'no-store');
    // A browser sends no fragment, so the code reaches no proxy's log.
    return {
      url: `${home}#code=${await openSession(repo, 'link', shownHash(ctx))}`,
      expiresInSeconds: LIFE_SECONDS.link,
    };
  },
};
