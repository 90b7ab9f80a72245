import type { Requester } from '../../core/access';
import { refusal, type Refusal } from '../../core/refusal';
import { appendAudit, SERVER_ACTOR } from '../../db/journal';
import { takeWriteLock } from '../../db/locks';
import { transaction } from '../../db/pool';
import { closeExpiredTokens, insertToken, markRevoked } from '../../db/tokens';
import { failpoint } from '../../runtime/failpoints';
import type { Monorepo } from '../monorepo';
import { wakeBlocked } from '../policy/facts';

/** A later start may need these for itself. */
const RESERVED_NAMES = ['admin', 'anonymous'];

export interface NewToken {
  token: Requester;
  secretHash: Buffer;
  ttlSeconds: number;
}

export function mintToken(
  { db }: Monorepo,
  actor: string,
  { token, secretHash, ttlSeconds }: NewToken,
): Promise<Refusal | undefined> {
  return transaction(db, async (tx) => {
    if (RESERVED_NAMES.includes(token.name) || !(await insertToken(tx, token, secretHash, ttlSeconds))) {
      return refusal(
        'TOKEN_NAME_TAKEN',
        `The name ${token.name} is taken, and no name is used twice.`,
        'Choose another. To see those in use: trunkline token list',
      );
    }
    await appendAudit(tx, [{ actor, action: 'token.created', detail: { ...token, ttlSeconds } }]);
    return undefined;
  });
}

/** It waits for a round that is under way, so once it returns nothing more lands in that name. */
export async function revokeToken(repo: Monorepo, actor: string, name: string): Promise<void> {
  await transaction(repo.db, async (tx) => {
    await takeWriteLock(tx);
    if (await markRevoked(tx, name)) await appendAudit(tx, [{ actor, action: 'token.revoked', detail: { name } }]);
  });
  // Its proposals are now rejected, and its reviews no longer count.
  await wakeBlocked(repo, [{ type: 'token.revoked' }]);
}

/** A token stops working at its expiry time whether or not this runs. This puts that in the audit log. */
export async function expireTokens({ db }: Monorepo): Promise<number> {
  await failpoint('expireTokens.before');
  const count = await transaction(db, async (tx) => {
    const expired = await closeExpiredTokens(tx);
    await appendAudit(
      tx,
      expired.map((detail) => ({ actor: SERVER_ACTOR, action: 'token.expired', detail })),
    );
    return expired.length;
  });
  await failpoint('expireTokens.after');
  return count;
}
