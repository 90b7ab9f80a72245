import { condition, defineSignal, patched, proxyLocalActivities, setHandler } from '@temporalio/workflow';
import type { QueueActivities } from '../activities/queue';
import { WAKE_SIGNAL, type Attempt, type StepOptions, type Verdict } from '../core/operations';
import type { Change, RowOutcome, Ticket } from '../core/queue';

/** Each activity costs time, so one takes all the steps that need no wait. Format version 1 took them one by one. */
export function joinsSteps(): boolean {
  return patched('joined-steps');
}

/** Sleeps until the workflow is signalled or the time is up. A signal that came since the last sleep counts. */
export type Sleep = (timeoutMs: number) => Promise<void>;

/** Call it once in a workflow. */
export function wakeableSleep(): Sleep {
  let woken = false;
  setHandler(defineSignal(WAKE_SIGNAL), () => void (woken = true));
  return async (timeoutMs) => {
    if (!woken) await condition(() => woken, timeoutMs);
    woken = false;
  };
}

/** For a signal that was lost. The first row in the queue sleeps less, since everyone else waits for it. */
const HEAD_SLEEP_MS = 250;
const TAIL_SLEEP_MS = 2000;

/** Claims and lands rounds, or waits for whoever does, until this row has its outcome. */
export async function awaitTurn(ticket: Ticket, steps: StepOptions, sleep: Sleep): Promise<RowOutcome> {
  const { claimAndLand } = proxyLocalActivities<QueueActivities>(steps.local);
  for (;;) {
    const turn = await claimAndLand(ticket);
    if (turn.outcome) return turn.outcome;
    await sleep(Math.round((turn.position === 1 ? HEAD_SLEEP_MS : TAIL_SLEEP_MS) * (1 + Math.random())));
  }
}

/** Queues a change, and waits until it has landed or been refused. */
export async function landThroughQueue(attempt: Attempt, change: Change, steps: StepOptions): Promise<Verdict> {
  const { admit } = proxyLocalActivities<QueueActivities>(steps.local);
  const sleep = wakeableSleep();
  const admitted = await admit(attempt, change);
  return admitted.verdict ?? ((await awaitTurn(admitted.next, steps, sleep)) as Verdict);
}
