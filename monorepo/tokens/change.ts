import type { Requester } from '../../core/access';
import { hashSecret, newSecret } from '../../core/ids';
import { isRefusal, refusal, type Refusal } from '../../core/refusal';
import { judgeRights } from '../../core/scopes';
import { appendAudit } from '../../db/journal';
import { takeWriteLock } from '../../db/locks';
import { transaction } from '../../db/pool';
import type { Tx } from '../../db/sql';
import { findToken, isPresentSecret, renewToken, replaceSecret, saveRights, type TokenRecord } from '../../db/tokens';
import type { Monorepo } from '../monorepo';
import { wakeInvolving } from '../policy/facts';
import { denyRootAdmin, fromSettings, NO_SUCH_TOKEN } from './tokens';

export interface Rotation {
  overlapSeconds: number;
  ttlSeconds?: number;
  /** The hash of the secret that the request came with. */
  shownHash: Buffer;
}

export type TokenUpdate = Partial<Pick<Requester, 'paths' | 'readPaths' | 'roles' | 'groups'>> & {
  ttlSeconds?: number;
};

const REPLACED = refusal(
  'SECRET_REPLACED',
  'This secret has been replaced, so it cannot rotate its token.',
  'Use the new secret, or ask an admin.',
);

/** Gives a name a new secret. An admin's rotation also renews the token; its own leaves the expiry as it is. */
export async function rotateToken(
  repo: Monorepo,
  requester: Requester,
  name: string,
  { overlapSeconds, ttlSeconds, shownHash }: Rotation,
): Promise<(TokenRecord & { secret: string }) | Refusal> {
  const isOwn = requester.name === name;
  const renews = !isOwn || ttlSeconds !== undefined;
  const denied = renews ? denyRootAdmin(requester) : undefined;
  if (denied) return denied;
  const secret = newSecret();
  const audit = { actor: requester.name, action: 'token.rotated', detail: { overlapSeconds } };
  const token = await changeToken(repo, name, audit, async (tx) => {
    // Otherwise a leaked secret could take the name back during its overlap.
    if (isOwn && !(await isPresentSecret(tx, name, shownHash))) return REPLACED;
    await replaceSecret(tx, name, hashSecret(secret), overlapSeconds);
    if (renews) await renewToken(tx, name, ttlSeconds);
    return undefined;
  });
  return isRefusal(token) ? token : { ...token, secret };
}

/** Each list that is given replaces the token's own. */
export async function updateToken(
  repo: Monorepo,
  admin: Requester,
  name: string,
  update: TokenUpdate,
): Promise<TokenRecord | Refusal> {
  const denied = denyRootAdmin(admin);
  if (denied) return denied;
  return changeToken(repo, name, { actor: admin.name, action: 'token.updated', detail: update }, async (tx, token) => {
    const { paths = token.paths, readPaths = token.readPaths, roles = token.roles, groups = token.groups } = update;
    const changed = { ...token, paths, readPaths, roles, groups };
    const refused = judgeRights(changed);
    if (refused) return refused;
    await saveRights(tx, changed);
    if (update.ttlSeconds !== undefined) await renewToken(tx, name, update.ttlSeconds);
    return undefined;
  });
}

/** Changes a minted token that was not revoked. The write lock puts that wholly before or after any landing. */
async function changeToken(
  repo: Monorepo,
  name: string,
  { detail, ...entry }: { actor: string; action: string; detail: object },
  work: (tx: Tx, token: TokenRecord) => Promise<Refusal | undefined>,
): Promise<TokenRecord | Refusal> {
  const changed = await transaction(repo.db, async (tx) => {
    await takeWriteLock(tx);
    const before = await findToken(tx, name);
    if (!before) return NO_SUCH_TOKEN;
    const refused = unchangeable(before) ?? (await work(tx, before));
    if (refused) return refused;
    const after = (await findToken(tx, name)) as TokenRecord;
    await appendAudit(tx, [{ ...entry, detail: { name, ...detail, expiresAt: after.expiresAt } }]);
    return { before, after };
  });
  if (isRefusal(changed)) return changed;
  const { before, after } = changed;
  // Its reviews and go-aheads may count again, or no longer.
  if (standingOf(before) !== standingOf(after)) await wakeInvolving(repo, [name]);
  return after;
}

function standingOf({ state, paths, readPaths, roles, groups }: TokenRecord): string {
  return JSON.stringify([state, paths, readPaths, roles, groups]);
}

function unchangeable({ name, source, state }: TokenRecord): Refusal | undefined {
  if (source === 'settings') return fromSettings(name);
  const hint = 'Make another, and hand its proposals over: trunkline proposal adopt ID --to NAME';
  return state === 'revoked' ? refusal('TOKEN_REVOKED', `Token ${name} was revoked, which is final.`, hint) : undefined;
}
