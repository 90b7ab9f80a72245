import { appendAudit } from '../../db/journal';
import { transaction } from '../../db/pool';
import { lockControl, setPaused } from '../../db/queue';
import type { Monorepo } from '../monorepo';

/** A paused queue refuses newcomers and drains. Neither direction touches a hard stop. */
export function pauseOrResume({ db }: Monorepo, actor: string, paused: boolean): Promise<void> {
  return transaction(db, async (tx) => {
    if ((await lockControl(tx)).paused === paused) return;
    await setPaused(tx, paused);
    await appendAudit(tx, [{ actor, action: paused ? 'queue.paused' : 'queue.resumed' }]);
  });
}
