import { deny, type Requester } from '../../core/access';
import { hashSecret, newSecret } from '../../core/ids';
import { ROOT } from '../../core/paths';
import { refusal, type Refusal } from '../../core/refusal';
import { denyRead, judgeRights, readsAll } from '../../core/scopes';
import { appendAudit, SERVER_ACTOR } from '../../db/journal';
import { takeWriteLock } from '../../db/locks';
import { transaction } from '../../db/pool';
import { closeExpiredTokens, findToken, insertToken, markRevoked, type TokenRecord } from '../../db/tokens';
import { failpoint } from '../../runtime/failpoints';
import type { Monorepo } from '../monorepo';
import { wakeInvolving } from '../policy/facts';

/** A later start may need these for itself. */
const RESERVED_NAMES = ['admin', 'anonymous'];

/** Only an admin of all its paths may mint or revoke a token. */
function denyAdmin(admin: Requester, { paths }: Pick<Requester, 'paths'>): Refusal | undefined {
  return paths.map((path) => deny(admin, 'admin', path)).find(Boolean);
}

/** A group, or a name's secret, gives what any policy grants to it, wherever the token's own paths are. */
export function denyRootAdmin(admin: Requester): Refusal | undefined {
  return deny(admin, 'admin', ROOT);
}

export const NO_SUCH_TOKEN = refusal('NOT_FOUND', 'No token has that name.', 'See them all: trunkline token list');

export function fromSettings(name: string): Refusal {
  const hint = "Change it in auth.tokens, or delete the data directory's admin-token file; then restart.";
  return refusal('TOKEN_FROM_SETTINGS', `Token ${name} comes from the settings.`, hint);
}

export async function mintToken(
  { db }: Monorepo,
  admin: Requester,
  token: Requester,
  ttlSeconds: number,
): Promise<(TokenRecord & { secret: string }) | Refusal> {
  const denied =
    // With no path in common with the admin's, it would be a token that the admin has no say over.
    denyAdmin(admin, { paths: token.paths.length > 0 ? token.paths : token.readPaths }) ??
    token.readPaths.map((path) => denyRead(admin, path)).find(Boolean) ??
    (token.groups.length > 0 ? denyRootAdmin(admin) : undefined) ??
    judgeRights(token);
  if (denied) return denied;
  const secret = newSecret();
  return transaction(db, async (tx) => {
    if (RESERVED_NAMES.includes(token.name) || !(await insertToken(tx, token, hashSecret(secret), ttlSeconds))) {
      return refusal(
        'TOKEN_NAME_TAKEN',
        `The name ${token.name} is taken, and no name is used twice.`,
        'Choose another. To see those in use: trunkline token list',
        `To give it a new secret, even if it has expired: trunkline token rotate ${token.name}`,
      );
    }
    await appendAudit(tx, [{ actor: admin.name, action: 'token.created', detail: { ...token, ttlSeconds } }]);
    return { ...((await findToken(tx, token.name)) as TokenRecord), secret };
  });
}

/** It waits for a round that is under way, so once it returns nothing more lands in that name. */
export async function revokeToken(repo: Monorepo, admin: Requester, name: string): Promise<TokenRecord | Refusal> {
  const token = await findToken(repo.db, name);
  if (!token || !readsAll(admin, token.readPaths)) return NO_SUCH_TOKEN;
  const denied = denyAdmin(admin, token);
  if (denied) return denied;
  if (token.source === 'settings') return fromSettings(name);
  const actor = admin.name;
  await transaction(repo.db, async (tx) => {
    await takeWriteLock(tx);
    if (await markRevoked(tx, name)) await appendAudit(tx, [{ actor, action: 'token.revoked', detail: { name } }]);
  });
  // Its proposals are now rejected, and its reviews no longer count.
  await wakeInvolving(repo, [name]);
  return (await findToken(repo.db, name)) as TokenRecord;
}

/** A token stops working at its expiry time whether or not this runs. This puts that in the audit log. */
export async function expireTokens(repo: Monorepo): Promise<number> {
  await failpoint('expireTokens.before');
  const names = await transaction(repo.db, async (tx) => {
    const expired = await closeExpiredTokens(tx);
    await appendAudit(
      tx,
      expired.map((detail) => ({ actor: SERVER_ACTOR, action: 'token.expired', detail })),
    );
    return expired.map(({ name }) => name);
  });
  await failpoint('expireTokens.after');
  if (names.length > 0) await wakeInvolving(repo, names);
  return names.length;
}
