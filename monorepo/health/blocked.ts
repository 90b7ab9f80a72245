import { passed, type Check } from '../../core/health';
import { MISSING_KINDS } from '../../core/policy/ruling';
import { briefDuration } from '../../core/text';
import { countBlocked } from '../../db/proposals/inbox';
import { gauge } from '../../runtime/metrics';
import type { Monorepo } from '../monorepo';

const blocked = gauge('proposals_blocked', 'Proposals that are blocked');
const waiting = gauge('proposals_waiting', 'Blocked proposals that lack this kind of thing', ['kind']);
const oldest = gauge('proposals_waiting_oldest_seconds', 'The longest that one of them has lacked it', ['kind']);

/** Call it before metrics are read. */
export async function measureBlocked({ db }: Monorepo): Promise<void> {
  const { count, waits } = await countBlocked(db);
  blocked.set(count);
  for (const kind of MISSING_KINDS) {
    const wait = waits.find((one) => one.kind === kind);
    waiting.set({ kind }, wait?.count ?? 0);
    oldest.set({ kind }, wait?.oldestSeconds ?? 0);
  }
}

/** A line for `doctor` if any proposal is blocked. That keeps no push from landing, so it only informs. */
export async function describeBlocked({ db }: Monorepo): Promise<Check[]> {
  const { count, waits } = await countBlocked(db);
  const parts = waits.map((wait) => `${wait.count} on ${wait.kind} for up to ${briefDuration(wait.oldestSeconds)}`);
  return count === 0 ? [] : [passed('proposals', `${count} blocked: ${parts.join(', ')}`)];
}
