import { deny, tokenRevoked } from '../../core/access';
import type { Attempt, Verdict } from '../../core/contracts/operations';
import { refusal, type Refusal } from '../../core/refusal';
import { appendAudit, appendEvents } from '../../db/journal';
import { takeWriteLock } from '../../db/locks';
import { findMount, saveRefUpdates } from '../../db/mounts';
import { TOPICS } from '../../db/notifier';
import { readAttempt, saveVerdicts } from '../../db/operations';
import { transaction } from '../../db/pool';
import type { Tx } from '../../db/sql';
import { findValidTokens } from '../../db/tokens';
import { failpoint } from '../../runtime/failpoints';
import type { Monorepo } from '../monorepo';
import { auditOf, reportVerdict } from '../operations/conclude';
import { compareRefs, refsEvent, type MountPush, type MountRequest } from './refs';

/** Moves refs that the root does not show. It takes no place in the queue: a plain CAS, committed with its verdict. */
export async function swapRefs(repo: Monorepo, attempt: Attempt): Promise<Verdict> {
  await failpoint('swapRefs.before');
  const push = await readAttempt<MountRequest>(repo.db, attempt);
  if (push.verdict) return push.verdict;
  const topics = [push.operationId, TOPICS.outbox];
  const verdict = await transaction(repo.db, async (tx) => {
    await takeWriteLock(tx);
    const refused = await judge(tx, push);
    const verdict: Verdict = refused ? { state: 'failed', refusal: refused } : { state: 'done' };
    if ((await saveVerdicts(tx, [{ ...attempt, verdict }])) === 0) return undefined;
    if (!refused)
      await Promise.all([saveRefUpdates(tx, push.path, push.request.updates), appendEvents(tx, [refsEvent(push)])]);
    await Promise.all([appendAudit(tx, [auditOf(push, verdict)]), repo.notifier.tellOthers(tx, topics)]);
    return verdict;
  });
  // A cancellation, the deadline or another run of this step gave the verdict first.
  if (!verdict) return swapRefs(repo, attempt);
  await failpoint('swapRefs.after');
  repo.notifier.tellHere(topics);
  reportVerdict(repo, push, verdict);
  return verdict;
}

async function judge(tx: Tx, push: MountPush): Promise<Refusal | undefined> {
  const { path, request } = push;
  const [[requester], mount] = await Promise.all([findValidTokens(tx, [push.requester]), findMount(tx, path)]);
  if (!requester) return tokenRevoked(push.requester);
  if (!mount || request.updates.some(({ ref }) => ref === mount.head)) {
    return refusal('STALE_REF', `${path} was unmounted while your push waited.`, 'See what is there now: git fetch');
  }
  return deny(requester, 'push', path) ?? compareRefs(tx, push);
}
