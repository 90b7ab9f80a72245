import { timingSafeEqual } from 'node:crypto';
import type { Context, Middleware } from 'koa';
import { deny, hasRole, ROLES, type Access, type Requester } from '../core/access';
import { hashSecret } from '../core/ids';
import { ROOT, type RepoPath } from '../core/paths';
import { refusal } from '../core/refusal';
import { denyRead, type Scope } from '../core/scopes';
import { findTokenByHash, withMovedPaths } from '../db/tokens';
import type { Monorepo } from '../monorepo/monorepo';
import { mirrorSettingsTokens } from '../monorepo/tokens/mirror';
import { tokenHashOf } from '../monorepo/tokens/sessions';
import { nameCaller } from '../runtime/caller';
import type { Settings } from '../runtime/settings';
import { orProblem, Problem } from './problem';
import type { RequestTurns } from './turns';

/** What every route is given. */
export interface Gateway {
  repo: Monorepo;
  auth: Authenticator;
  turns: RequestTurns;
  /** Fires when the server begins to stop. A response that could go on for ever must end then. */
  stopping: AbortSignal;
}

export const SESSION_COOKIE = 'trunkline_session';

/** Everyone, under `--auth none`. */
const ANYONE: Requester = {
  name: 'anonymous',
  kind: 'user',
  paths: [ROOT],
  readPaths: [ROOT],
  roles: [...ROLES],
  groups: [],
};
const READER: Requester = { ...ANYONE, paths: [], roles: [] };

const UNAUTHENTICATED = refusal(
  'UNAUTHENTICATED',
  'This needs a valid token.',
  'Save one for git and the command line: trunkline login',
  'Or give it as the password, with any user name, or as "Authorization: Bearer TOKEN".',
);

export class Authenticator {
  private constructor(
    private readonly repo: Monorepo,
    private readonly fromSettings: { hash: Buffer; requester: Requester }[],
  ) {}

  static async create(repo: Monorepo, url: string, stopping: AbortSignal): Promise<Authenticator> {
    const { mode, tokens } = repo.settings.auth;
    const known = tokens.map(({ secret, ...requester }) => ({ hash: hashSecret(secret), requester }));
    const requesters = mode === 'none' ? [ANYONE] : known.map(({ requester }) => requester);
    await mirrorSettingsTokens(repo, requesters, url, stopping);
    return new Authenticator(repo, known);
  }

  /**
   * Who is asking. It throws 401 for a missing or wrong token, and 403 for a missing role. Every request passes here,
   * and a token that does not read `/` gets no further unless the caller says how it is kept to its read paths.
   */
  async require(ctx: Context, access: Access, scope: Scope = 'root'): Promise<Requester> {
    const requester = await this.admit(ctx, access);
    if (scope === 'root') orProblem(denyRead(requester, ROOT));
    return requester;
  }

  /** For Git and LFS, whose URL names a directory. The caller has to keep a limited token to that directory's objects. */
  async requireAt(ctx: Context, access: Access, path: RepoPath): Promise<Requester> {
    const requester = await this.admit(ctx, access);
    const denied = denyRead(requester, path);
    // Git sends its token only once it has been asked for one.
    if (denied) throw new Problem(ctx.get('Authorization') === '' ? UNAUTHENTICATED : denied);
    return requester;
  }

  private async admit(ctx: Context, access: Access): Promise<Requester> {
    const { mode, anonymousRead } = this.repo.settings.auth;
    if (mode === 'none') return ANYONE;
    const header = ctx.get('Authorization');
    const requester = await this.identify(header === '' ? await this.sessionHash(ctx) : shownHash(ctx));
    if (!requester && header === '' && access === 'read' && anonymousRead) {
      return anonymousRead === true ? READER : { ...READER, readPaths: anonymousRead };
    }
    if (!requester) throw new Problem(UNAUTHENTICATED);
    nameCaller(requester.name);
    const [role] = typeof access === 'string' || access.some((one) => hasRole(requester, one)) ? [] : access;
    if (role) orProblem(deny(requester, role));
    return requester;
  }

  /** The hash that the request's session stands for, if it has one. */
  private async sessionHash(ctx: Context): Promise<Buffer | undefined> {
    const secret = ctx.cookies.get(SESSION_COOKIE);
    // A page on another port of this host could otherwise show the repository's pictures.
    if (!secret || /^(cross|same)-site$/.test(ctx.get('Sec-Fetch-Site'))) return undefined;
    if (ctx.method !== 'GET' && ctx.method !== 'HEAD') requireOwnPage(ctx, this.repo.settings);
    return tokenHashOf(this.repo, secret);
  }

  /** Whose valid secret has this hash. */
  async identify(hash: Buffer | undefined): Promise<Requester | undefined> {
    if (!hash) return undefined;
    const [match] = this.fromSettings.filter((token) => timingSafeEqual(token.hash, hash));
    if (!match) return findTokenByHash(this.repo.db, hash);
    const { requester } = match;
    const couldMove = [...requester.paths, ...requester.readPaths].some((path) => path !== ROOT);
    return couldMove ? withMovedPaths(this.repo.db, requester) : requester;
  }
}

/** The hash of the secret that the request came with. */
export function shownHash(ctx: Context): Buffer {
  return hashSecret(secretIn(ctx.get('Authorization')));
}

function secretIn(header: string): string {
  const [, scheme, value = ''] = /^(Basic|Bearer) +(\S+)$/i.exec(header) ?? [];
  if (scheme?.toLowerCase() !== 'basic') return value;
  return /^[^:]*:(.*)$/s.exec(Buffer.from(value, 'base64').toString())?.[1] ?? '';
}

/** Gives the admin's name. What touches the whole server takes an admin of `/`. */
export function requireAdmin(requester: Requester, path = ROOT): string {
  orProblem(deny(requester, 'admin', path));
  return requester.name;
}

const FORGED = refusal(
  'FOREIGN_ORIGIN',
  'This request may have come from a web page on another site.',
  'Use git or the command line, and address the server as 127.0.0.1 or localhost.',
);

/** A browser adds the cookie by itself, even for a page on another port, so a write has to show where it comes from. */
export function requireOwnPage(ctx: Context, { publicUrl }: Settings): void {
  const origin = ctx.get('Origin');
  const isOwn = origin === publicUrl || origin.replace(/^https?:\/\//, '') === ctx.get('Host');
  if (isOwn || ctx.get('Sec-Fetch-Site') === 'same-origin') return;
  throw new Problem({ ...FORGED, hint: "Use the server's own pages. Behind a proxy, set publicUrl." });
}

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
