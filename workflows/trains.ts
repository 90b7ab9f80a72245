import { continueAsNew, proxyActivities, proxyLocalActivities, workflowInfo } from '@temporalio/workflow';
import type { OutboxActivities } from '../activities/events';
import type { TrainActivities } from '../activities/trains';
import type { Attempt, StepOptions, Verdict } from '../core/operations';
import { follow } from './events';
import { awaitTurn, wakeableSleep } from './queue';

/** Plans all the trains, again whenever a rider, a result or main has changed. */
export function trains(steps: StepOptions): Promise<void> {
  return follow(proxyActivities<OutboxActivities>(steps.long).planTrains, steps);
}

/** Takes the riders that have their results through the queue, as one row. */
export async function batch(attempt: Attempt, steps: StepOptions): Promise<Verdict> {
  const sleep = wakeableSleep();
  const admitted = await proxyLocalActivities<TrainActivities>(steps.local).admitBatch(attempt);
  return admitted.verdict ?? ((await awaitTurn(admitted.next, steps, sleep)) as Verdict);
}

/** Watches over a run from its first try to its end: it queues it again if its runner dies, and enforces its timeout. */
export async function run(runId: number, steps: StepOptions): Promise<void> {
  const { superviseRun } = proxyLocalActivities<TrainActivities>(steps.local);
  const sleep = wakeableSleep();
  while (!workflowInfo().continueAsNewSuggested) {
    const waitMs = await superviseRun(runId);
    if (waitMs === null) return;
    await sleep(waitMs);
  }
  return continueAsNew<typeof run>(runId, steps);
}
