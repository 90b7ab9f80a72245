import type { RowOutcome, Ticket, Turn } from '../../core/contracts/queue';
import { TOPICS } from '../../db/notifier';
import { claimRound, findPlace, parkRow, readOutcome } from '../../db/queue';
import { failpoint } from '../../runtime/failpoints';
import type { Monorepo } from '../monorepo';
import { expire } from '../operations/conclude';
import { landRound } from './land';
import { takeOverDeadRound } from './takeover';

/** A longer wait belongs to the workflow, where it holds no activity slot. */
const LONGEST_WAIT_MS = 1000;
const CLAIM_POLL_MS = 200;

/**
 * Works the queue for one process. Of the rows that wait here, one at a time claims and lands rounds, for all of them.
 * That only saves work: the control row and the write lock are what keep rounds apart.
 */
export class Writer {
  private leading?: Promise<unknown>;

  constructor(private readonly repo: Monorepo) {}

  /** B2, and B3 for any round that it wins. A won round is always landed, even if the caller has given up. */
  async takeTurn(ticket: Ticket, signal: AbortSignal): Promise<Turn> {
    const until = Date.now() + LONGEST_WAIT_MS;
    const watch = this.repo.notifier.watch(ticket.operationId);
    try {
      // Another row's round may have settled this one before the watch began.
      for (let hadNews = this.leading !== undefined; ;) {
        const outcome = hadNews ? await readOutcome(this.repo.db, ticket.rowId) : null;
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
        await landRound(this.repo, round);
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
    const outcome = await readOutcome(db, ticket.rowId);
    return outcome ? { outcome } : { position: place?.position ?? 1 };
  }
}
