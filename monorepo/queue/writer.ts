import type { Landers } from './round';
import type { RowOutcome, Ticket, Turn } from '../../core/queue';
import { appendAudit, SERVER_ACTOR } from '../../db/journal';
import { tryWriteLock } from '../../db/locks';
import { TOPICS } from '../../db/notifier';
import { transaction } from '../../db/pool';
import {
  claimRound,
  findPlace,
  findRoundRows,
  findRunningRound,
  lockControl,
  parkRow,
  putRoundBack,
  readOutcome,
} from '../../db/queue';
import type { Tx } from '../../db/sql';
import { findViewsAround, readRoot, readRootMark } from '../../db/views';
import { failpoint } from '../../runtime/failpoints';
import { counter } from '../../runtime/metrics';
import type { Monorepo } from '../monorepo';
import { expire } from '../operations/conclude';
import { buryStale } from '../views/repair';
import { expectedRoot, hardStop } from './control';
import { landRound } from './land';
import { settleRows, type Announce } from './settle';

/** A longer wait belongs to the workflow, where it holds no activity slot. */
const LONGEST_WAIT_MS = 1000;
const CLAIM_POLL_MS = 200;

/**
 * Works the queue for one process. Of the rows that wait here, one at a time claims and lands rounds, for all of them.
 * That only saves work: the control row and the write lock are what keep rounds apart.
 */
export class Writer {
  private leading?: Promise<unknown>;

  constructor(
    private readonly repo: Monorepo,
    private readonly landers: Landers,
  ) {}

  /** Tries to claim a round (B2) and land it (B3). A claimed round is always landed, even if the caller has given up. */
  async takeTurn(ticket: Ticket, signal: AbortSignal): Promise<Turn> {
    const until = Date.now() + LONGEST_WAIT_MS;
    const watch = this.repo.notifier.watch(ticket.operationId);
    try {
      // Another row's round may have settled this one before the watch began.
      for (let hadNews = this.leading !== undefined; ;) {
        const outcome = hadNews ? await readOutcome(this.repo.db, ticket) : null;
        if (outcome) return { outcome };
        if (signal.aborted || Date.now() >= until) return await this.park(ticket);
        if (this.leading) {
          hadNews = await watch.next(until - Date.now(), this.leading);
        } else {
          const found = await this.lead(ticket);
          if (found) return { outcome: found };
          hadNews = watch.take();
        }
      }
    } finally {
      watch.close();
    }
  }

  private lead(ticket: Ticket): Promise<RowOutcome | null> {
    const work = this.claimAndLand(ticket).finally(() => (this.leading = undefined));
    this.leading = work.catch(() => undefined);
    return work;
  }

  private async claimAndLand({ rowId }: Ticket): Promise<RowOutcome | null> {
    const { db, notifier, settings } = this.repo;
    const roundEnds = notifier.watch(TOPICS.round);
    try {
      await failpoint('claim.before');
      const { rowOutcome, runningSeconds, round } = await claimRound(db, rowId, settings.queue.batchSize);
      if (round) {
        await failpoint('claim.after');
        await landRound(this.repo, this.landers, round);
      } else if (!rowOutcome) {
        const overdue = runningSeconds !== null && runningSeconds >= settings.queue.graceSeconds;
        if (!overdue || !(await takeOverDeadRound(this.repo))) await roundEnds.next(CLAIM_POLL_MS);
      }
      return rowOutcome;
    } finally {
      roundEnds.close();
    }
  }

  private async park(ticket: Ticket): Promise<Turn> {
    const { db } = this.repo;
    await parkRow(db, ticket.rowId);
    const place = await findPlace(db, ticket);
    if (place?.isLate) await expire(this.repo, ticket);
    const outcome = await readOutcome(db, ticket);
    return outcome ? { outcome } : { position: place?.position ?? 1 };
  }
}

const takeovers = counter('takeovers_total', 'Rounds whose rows were put back because their worker had gone');

/**
 * Puts back the rows of a round that is past its grace and does not hold the write lock. Its worker is dead or so slow
 * that it has not begun; either way it can write nothing afterwards. A round that holds the lock is left alone, however slow.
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
  // After a hard stop the root is suspect, so no view is compared with it. The rows just go back to wait.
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
