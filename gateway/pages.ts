import { readdir, readFile } from 'node:fs/promises';
import { extname, join } from 'node:path';
import type { Context, Middleware } from 'koa';
import { PACKAGE_ROOT } from '../runtime/files';
import type { Settings } from '../runtime/settings';
import { directoryInUrl } from './request';

const PREFIX = '/-/';
const ASSETS = `${PREFIX}assets/`;
const BUILT = join(PACKAGE_ROOT, 'dist/web');

/** Only the built files run. Pictures from the repository are fetched by script, and shown as blobs. */
const CONTENT_SECURITY_POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self' blob:",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
].join('; ');

/** The address of a page, such as `proposals/7`, for whoever sent this request. */
export function pageUrl(ctx: Context, settings: Settings, page: string): string {
  return `${publicAddress(ctx, settings)}${PREFIX}${page}`;
}

export function publicAddress(ctx: Context, { publicUrl }: Settings): string {
  return publicUrl ?? `http://${ctx.host}`;
}

/** The web pages. It comes after Git and the API, so it takes no address from them. */
export function pages({ limits }: Settings): Middleware {
  return async (ctx, next) => {
    if (ctx.method !== 'GET' && ctx.method !== 'HEAD') return next() as Promise<void>;
    if (ctx.path.startsWith(ASSETS)) return (await serveAsset(ctx)) || (next() as Promise<void>);
    if (ctx.path.startsWith(PREFIX)) return servePage(ctx);
    if (!ctx.get('Accept').includes('text/html') || ctx.path.startsWith('/api/v1/')) return next() as Promise<void>;
    if (ctx.path === '/' || ctx.path === '/-') return ctx.redirect(PREFIX);
    ctx.redirect(`${PREFIX}code?path=${encodeURIComponent(directoryInUrl(ctx.path, limits))}`);
  };
}

/** Every page is the same document, whose script reads the address. */
async function servePage(ctx: Context): Promise<void> {
  ctx.set({
    'Content-Security-Policy': CONTENT_SECURITY_POLICY,
    'Cross-Origin-Opener-Policy': 'same-origin',
    'Referrer-Policy': 'same-origin',
    'Cache-Control': 'no-cache',
  });
  ctx.type = 'html';
  ctx.body = await readFile(join(BUILT, 'index.html'));
}

/** False if there is no such file. A name holds a hash of the contents, and the build leaves a gzipped copy of each. */
async function serveAsset(ctx: Context): Promise<boolean> {
  const name = ctx.path.slice(ASSETS.length);
  const names = await readdir(join(BUILT, 'assets'));
  if (!names.includes(name)) return false;
  const gzipped = ctx.acceptsEncodings('gzip', 'identity') === 'gzip' && names.includes(`${name}.gz`);
  ctx.body = await readFile(join(BUILT, 'assets', gzipped ? `${name}.gz` : name));
  ctx.type = extname(name);
  ctx.set({ 'Cache-Control': 'public, max-age=31536000, immutable', Vary: 'Accept-Encoding' });
  if (gzipped) ctx.set('Content-Encoding', 'gzip');
  return true;
}
