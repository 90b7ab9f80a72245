import { createHash, timingSafeEqual } from 'node:crypto';
import type { Context } from 'koa';
import { deny, hasRole, ROLES, type Requester, type Role } from '../core/access';
import { ROOT } from '../core/paths';
import { refusal } from '../core/refusal';
import { UserError } from '../core/user-error';
import { takeWriteLock } from '../db/locks';
import { transaction } from '../db/pool';
import { findMintedNames, findTokenByHash, mirrorTokens } from '../db/tokens';
import type { Monorepo } from '../monorepo/monorepo';
import { orProblem, Problem } from './problem';

/** `read` is any token, or none with `auth.anonymousRead`; `token` is any token; a list is any one of those roles. */
export type Access = 'read' | 'token' | Role[];

/** Everyone, under `--auth none`. */
const ANYONE: Requester = { name: 'anonymous', kind: 'user', paths: [ROOT], roles: [...ROLES] };
const READER: Requester = { ...ANYONE, paths: [], roles: [] };

const UNAUTHENTICATED = refusal(
  'UNAUTHENTICATED',
  'This needs a valid token.',
  'Give it as the password, with any user name, or as "Authorization: Bearer TOKEN".',
);

export function hashSecret(secret: string): Buffer {
  return createHash('sha256').update(secret).digest();
}

export class Authenticator {
  private constructor(
    private readonly repo: Monorepo,
    private readonly fromSettings: { hash: Buffer; requester: Requester }[],
  ) {}

  /** Also tells the database which tokens the settings hold, since workers check a token again as they land its row. */
  static async create(repo: Monorepo): Promise<Authenticator> {
    const { mode, tokens } = repo.settings.auth;
    const known = tokens.map(({ secret, ...requester }) => ({ hash: hashSecret(secret), requester }));
    const requesters = mode === 'none' ? [ANYONE] : known.map(({ requester }) => requester);
    const names = requesters.map(({ name }) => name);
    await transaction(repo.db, async (tx) => {
      await takeWriteLock(tx);
      const [taken] = await findMintedNames(tx, names);
      if (taken) throw new UserError(`Wrong setting: auth.tokens: a token named ${taken} was already made at run time`);
      await mirrorTokens(tx, requesters);
    });
    return new Authenticator(repo, known);
  }

  /** Who is asking. It throws 401 for a missing or wrong token, and 403 for a missing role. */
  async require(ctx: Context, access: Access): Promise<Requester> {
    const { mode, anonymousRead } = this.repo.settings.auth;
    if (mode === 'none') return ANYONE;
    const header = ctx.get('Authorization');
    if (header === '' && access === 'read' && anonymousRead) return READER;
    const requester = await this.identify(secretIn(header));
    if (!requester) throw new Problem(UNAUTHENTICATED);
    const [role] = typeof access === 'string' || access.some((one) => hasRole(requester, one)) ? [] : access;
    if (role) orProblem(deny(requester, role));
    return requester;
  }

  private async identify(secret: string): Promise<Requester | undefined> {
    if (secret === '') return undefined;
    const hash = hashSecret(secret);
    const [match] = this.fromSettings.filter((token) => timingSafeEqual(token.hash, hash));
    return match?.requester ?? findTokenByHash(this.repo.db, hash);
  }
}

function secretIn(header: string): string {
  const [, scheme, value = ''] = /^(Basic|Bearer) +(\S+)$/i.exec(header) ?? [];
  if (scheme?.toLowerCase() !== 'basic') return value;
  return /^[^:]*:(.*)$/s.exec(Buffer.from(value, 'base64').toString())?.[1] ?? '';
}
