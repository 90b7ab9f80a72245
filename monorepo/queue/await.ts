import { setTimeout as sleep } from 'node:timers/promises';
import { OPERATION_KINDS } from '../../core/operations';
import { readAttempt, type Operation } from '../../db/operations';
import { findPlace, type Place } from '../../db/queue';
import { endKeptTurns } from '../../runtime/caller';
import { failpoint } from '../../runtime/failpoints';
import type { EndTurn } from '../../runtime/turns';
import type { Monorepo } from '../monorepo';
import { expire } from '../operations/conclude';
import { takeOverDeadRound } from './writer';

export interface AwaitOptions {
  /**
   * The caller has gone. That cancels nothing, and ends only the wait for a blocked operation. Any other is seen to its
   * end, so that it starts in its turn and still counts as its token's work.
   */
  signal?: AbortSignal;
  /** Called about once a second while the wait goes on. */
  onWaiting?: (place: Place | undefined) => void;
  /** Ends the wait before there is a verdict. By default a blocked operation does. */
  until?: (operation: Operation) => boolean | Promise<boolean>;
  /** Another workflow starts this one, so the wait does that only if a second passes with no news. */
  isStarted?: boolean;
}

const POLL_MS = 1000;
const RESTART_MS = 250;

/**
 * Starts or joins the attempt's workflow, and waits for PostgreSQL to show how it went: an error from Temporal says
 * nothing about that. Gives undefined if the outcome is unknown, because the caller left or the database is away.
 */
export async function awaitOperation<Request>(
  repo: Monorepo,
  recorded: Operation<Request>,
  { signal, onWaiting, isStarted, until = ({ state }) => state === 'blocked' }: AwaitOptions = {},
): Promise<Operation<Request> | undefined> {
  if (recorded.verdict) return recorded;
  await failpoint('operation.recorded');
  const patienceMs = repo.settings.limits.waitSeconds * 1000;
  const watch = repo.notifier.watch(recorded.operationId);
  const waiting = new AbortController();
  const turn = takeTurn(repo, recorded, isStarted, waiting.signal);
  void turn.then(() => keepStarting(repo, recorded, isStarted, waiting.signal));
  const endTurn = (): void => void turn.then((end) => end?.());
  try {
    // An attempt that was joined may have ended before the watch began, so the first look is at once.
    let hadNews = true;
    for (let awaySince: number | undefined; ;) {
      try {
        const operation = await readAttempt<Request>(repo.db, recorded);
        awaySince = undefined;
        if (operation.verdict ?? (await until(operation))) return operation;
        if (operation.state === 'blocked') {
          // From here on this is a long poll, which costs the server next to nothing.
          endTurn();
          endKeptTurns();
          if (signal?.aborted) break;
        }
        // A late row that is running may be in a dead round, with no worker left to notice.
        if (operation.isLate && !(await expire(repo, operation)) && (await takeOverDeadRound(repo))) continue;
        if (!hadNews) onWaiting?.(await findPlace(repo.db, operation));
      } catch (error) {
        repo.log.warn({ err: error, operationId: recorded.operationId }, 'cannot read the operation');
        if (Date.now() - (awaySince ??= Date.now()) >= patienceMs) break;
        onWaiting?.(undefined);
      }
      hadNews = await watch.next(POLL_MS);
    }
    return undefined;
  } finally {
    watch.close();
    waiting.abort('ended');
    endTurn();
  }
}

/** Undefined if the operation needs no turn, or has ended while it waited for one. */
async function takeTurn(
  { workflows: { pace } }: Monorepo,
  { kind, state }: Operation,
  isStarted: boolean | undefined,
  signal: AbortSignal,
): Promise<EndTurn | undefined> {
  if (!OPERATION_KINDS[kind].paced || state === 'blocked') return undefined;
  return isStarted ? pace.takeNow() : pace.take({ signal }).catch(() => undefined);
}

/** Temporal may be restarting. If it stays away, the deadline ends the attempt. */
async function keepStarting(
  { workflows, log }: Monorepo,
  operation: Operation,
  isStarted: boolean | undefined,
  signal: AbortSignal,
): Promise<void> {
  if (isStarted) await sleep(POLL_MS);
  for (let tries = 0; !signal.aborted; tries++) {
    try {
      return await workflows.start(operation);
    } catch (error) {
      if (tries === 0) log.warn({ err: error, operationId: operation.operationId }, 'cannot start the workflow yet');
      await sleep(RESTART_MS);
    }
  }
}
