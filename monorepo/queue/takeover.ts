import { appendAudit, SERVER_ACTOR } from '../../db/journal';
import { tryWriteLock } from '../../db/locks';
import { transaction } from '../../db/pool';
import { findRoundRows, findRunningRound, lockControl, putRoundBack } from '../../db/queue';
import type { Tx } from '../../db/sql';
import { findViewsAround, readRoot, readRootMark } from '../../db/views';
import { failpoint } from '../../runtime/failpoints';
import { counter } from '../../runtime/metrics';
import type { Monorepo } from '../monorepo';
import { buryStale } from '../views/stale';
import { expectedRoot, hardStop } from './hard-stop';
import { settleRows, type Announce } from './settle';

const takeovers = counter('takeovers_total', 'Rounds whose rows were put back because their worker had gone');

/**
 * Puts back the rows of a round that is past its grace and does not hold the write lock. Its worker is dead or so slow
 * that it has not begun; either way it is fenced. A round that holds the lock is left alone, however slow.
 */
export async function takeOverDeadRound(repo: Monorepo): Promise<boolean> {
  const announce = await transaction(repo.db, (tx) => takeOver(repo, tx));
  announce?.();
  return announce !== undefined;
}

async function takeOver(repo: Monorepo, tx: Tx): Promise<Announce | undefined> {
  if (!(await tryWriteLock(tx))) return undefined;
  const [control, running] = await Promise.all([lockControl(tx), findRunningRound(tx)]);
  if (!running || running.runningSeconds < repo.settings.queue.graceSeconds) return undefined;
  const [rows, root, mark] = await Promise.all([findRoundRows(tx, running.round), readRoot(tx), readRootMark(tx)]);
  // Once the queue has stopped, the rows wait like any others, and a root in doubt condemns no view.
  if (!control.hardStopped) {
    const expected = expectedRoot(root, mark, rows);
    if (expected) return hardStop(repo, tx, rows, expected);
    const paths = rows.map(({ path }) => path);
    await buryStale(tx, repo.store, root.tree, await findViewsAround(tx, paths, []));
  }
  await putRoundBack(tx, running.round);
  const detail = { round: running.round, operationIds: rows.map(({ operationId }) => operationId) };
  await appendAudit(tx, [{ actor: SERVER_ACTOR, action: 'round.taken-over', detail }]);
  const announce = await settleRows(repo, tx, []);
  await failpoint('takeover.beforeCommit');
  return () => {
    takeovers.inc();
    repo.log.warn(detail, 'took over a round whose worker had gone');
    announce();
  };
}
