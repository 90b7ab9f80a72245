import { endLockHolder, findLockHolder, type LockHolder } from '../../db/locks';
import { pageOfUnfinished, readAttempt } from '../../db/operations';
import { takeNextBlocked } from '../../db/proposals/wakeups';
import { deleteSettledRows } from '../../db/queue';
import { counter } from '../../runtime/metrics';
import type { Monorepo } from '../monorepo';
import { expire } from '../operations/conclude';
import { wakeInTurn } from '../policy/facts';
import { takeOverDeadRound } from '../queue/writer';
import { reapRuns } from '../trains/runs';

export interface Reaped {
  /** Whether a dead round's rows were put back. */
  tookOver: boolean;
  /** Operations at work that now have a workflow, whether or not they had one before. Blocked ones need none yet. */
  resumed: number;
  expired: number;
  /** Whoever has held the write lock past `queue.stuckTimeoutSeconds`, and whether the watchdog ended it. */
  stuck?: LockHolder & { ended: boolean };
}

const stuckRounds = counter('stuck_rounds_total', 'Times the write lock was found held past the stuck timeout');

const OPERATIONS_PER_PAGE = 200;
/** Some things change with no event, such as a check's age. So each run has a few blocked proposals looked at. */
const BLOCKED_PER_RUN = 10;
const SHORTEST_PASS_SECONDS = 600;
/** A settled row is kept this long, for whoever is looking into a landing. */
const SETTLED_ROW_SECONDS = 3600;
const ROWS_PER_DELETE = 5000;

/** Settles whatever a crash left unfinished. It needs nothing from Temporal's state, which may have been lost. */
export async function reap(repo: Monorepo): Promise<Reaped> {
  const stuck = await raiseAlarmIfStuck(repo);
  const reaped = { tookOver: await takeOverDeadRound(repo), resumed: 0, expired: 0, stuck };
  for (let page = await pageOfUnfinished(repo.db, '', OPERATIONS_PER_PAGE); page.length > 0;) {
    for (const operation of page) {
      if (operation.isLate && (await expire(repo, operation))) {
        reaped.expired++;
        continue;
      }
      // Most of a busy server's page finishes meanwhile, and a start would run each one's workflow again.
      if ((await readAttempt(repo.db, operation)).verdict) continue;
      try {
        await repo.workflows.start(operation);
        reaped.resumed++;
      } catch (error) {
        repo.log.warn({ err: error, operationId: operation.operationId }, 'cannot start the workflow');
      }
    }
    page = await pageOfUnfinished(repo.db, page.at(-1)?.operationId ?? '', OPERATIONS_PER_PAGE);
  }
  await reapRuns(repo);
  await wakeInTurn(repo, await takeNextBlocked(repo.db, BLOCKED_PER_RUN, SHORTEST_PASS_SECONDS));
  return reaped;
}

/** Keeps the queue's table from growing. The operations, the reflog and the audit log hold all that happened. */
export async function expireRows({ db }: Monorepo, signal: AbortSignal): Promise<number> {
  let total = 0;
  for (let deleted = ROWS_PER_DELETE; deleted === ROWS_PER_DELETE && !signal.aborted; total += deleted) {
    deleted = await deleteSettledRows(db, SETTLED_ROW_SECONDS, ROWS_PER_DELETE);
  }
  return total;
}

async function raiseAlarmIfStuck({ db, log, settings: { queue } }: Monorepo): Promise<Reaped['stuck']> {
  const holder = await findLockHolder(db);
  if (!holder || holder.heldSeconds < queue.stuckTimeoutSeconds) return undefined;
  const stuck = { ...holder, ended: queue.watchdog && (await endLockHolder(db, holder)) };
  stuckRounds.inc();
  log.error({ stuck }, 'a round is stuck: the write lock has been held past queue.stuckTimeoutSeconds');
  return stuck;
}
