import type { Middleware } from 'koa';
import { refusal } from '../core/refusal';
import type { Settings } from '../runtime/settings';
import { Problem } from './problem';

const FORGED = refusal(
  'FOREIGN_ORIGIN',
  'This request may have come from a web page on another site.',
  'Use git or the command line, and address the server as 127.0.0.1 or localhost.',
);

export function isLoopback(host: string): boolean {
  return /^(localhost|127(\.\d{1,3}){3}|::1|\[::1\])$/i.test(host);
}

/**
 * With no tokens, any web page could reach the server: directly, or under its own name by DNS rebinding.
 * With tokens, a browser may still attach a Basic password that it remembers to another site's form.
 */
export function refuseForgeries({ auth, host }: Settings): Middleware {
  return (ctx, next) => {
    const origin = ctx.get('Origin');
    const foreignOrigin = origin !== '' && origin.replace(/^https?:\/\//, '') !== ctx.get('Host');
    const foreignHost = isLoopback(host) && !isLoopback(ctx.get('Host').replace(/:\d+$/, ''));
    const crossSiteWrite = ctx.method !== 'GET' && /^(cross|same)-site$/.test(ctx.get('Sec-Fetch-Site'));
    if (crossSiteWrite || (auth.mode === 'none' && (foreignOrigin || foreignHost))) throw new Problem(FORGED);
    return next();
  };
}
