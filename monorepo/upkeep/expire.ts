import { appendAudit, SERVER_ACTOR } from '../../db/journal';
import { takeWriteLock } from '../../db/locks';
import { transaction } from '../../db/pool';
import type { Tx } from '../../db/sql';
import { closeExpiredTokens } from '../../db/token-expiry';
import { lockIdleViews } from '../../db/view-upkeep';
import { saveMoves, type View } from '../../db/views';
import { failpoint } from '../../runtime/failpoints';
import type { Monorepo } from '../monorepo';

/** Few enough that a landing barely notices the lock. */
const VIEWS_PER_LOCK = 200;

/** Turns idle views into tombstones, which cost a landing nothing. Gives how many. */
export async function expireViews({ db, settings }: Monorepo, signal: AbortSignal): Promise<number> {
  let count = 0;
  for (let after: string | undefined = ''; after !== undefined; signal.throwIfAborted()) {
    const from: string = after;
    await failpoint('expireViews.before');
    const buried = await transaction(db, (tx) => buryIdle(tx, settings.views.idleSeconds, from));
    await failpoint('expireViews.after');
    count += buried.length;
    after = buried[VIEWS_PER_LOCK - 1]?.path;
  }
  return count;
}

async function buryIdle(tx: Tx, idleSeconds: number, after: string): Promise<View[]> {
  await takeWriteLock(tx);
  const idle = await lockIdleViews(tx, idleSeconds, after, VIEWS_PER_LOCK);
  await saveMoves(
    tx,
    idle.map((view) => ({ path: view.path, from: view, reason: 'idle' })),
  );
  await appendAudit(
    tx,
    idle.map(({ path, commit }) => ({ actor: SERVER_ACTOR, action: 'view.expired', path, detail: { commit } })),
  );
  return idle;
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
