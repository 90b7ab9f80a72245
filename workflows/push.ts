import { proxyActivities, proxyLocalActivities } from '@temporalio/workflow';
import type { QueueActivities } from '../activities/queue';
import type { Attempt, StepOptions, Verdict } from '../core/operations';
import { joinsSteps, landThroughQueue } from './queue';

/** A direct push. A refusal is a result like any other, so a failed workflow always means a fault. */
export async function push(attempt: Attempt, steps: StepOptions): Promise<Verdict> {
  const { checkAndLand, checkPush } = proxyLocalActivities<QueueActivities>(steps.local);
  const checked = await (joinsSteps() ? checkAndLand : checkPush)(attempt);
  return checked.verdict ?? landThroughQueue(attempt, checked.next, steps);
}

/** A push of existing history. Checking it can take long, so that step is an ordinary activity. */
async function importHistory(attempt: Attempt, steps: StepOptions): Promise<Verdict> {
  const checked = await proxyActivities<QueueActivities>(steps.long).checkImport(attempt);
  return checked.verdict ?? landThroughQueue(attempt, checked.next, steps);
}

export { importHistory as import };

/** A push to a mounted repository. Only a change to its default branch moves the root, and so needs the queue. */
export async function attach(attempt: Attempt, steps: StepOptions): Promise<Verdict> {
  const checked = await proxyActivities<QueueActivities>(steps.long).checkMount(attempt);
  if (checked.verdict) return checked.verdict;
  if (checked.next.needsQueue) return landThroughQueue(attempt, checked.next, steps);
  return proxyLocalActivities<QueueActivities>(steps.local).swapRefs(attempt);
}

/** Moves a directory. Making its view and measuring it can take long, so that step is an ordinary activity. */
export async function move(attempt: Attempt, steps: StepOptions): Promise<Verdict> {
  const checked = await proxyActivities<QueueActivities>(steps.long).checkMove(attempt);
  return checked.verdict ?? landThroughQueue(attempt, checked.next, steps);
}

/** A push of branches or tags. It may hold very many, so its check is an ordinary activity. */
export async function branch(attempt: Attempt, steps: StepOptions): Promise<Verdict> {
  const checked = await proxyActivities<QueueActivities>(steps.long).checkBranches(attempt);
  return checked.verdict ?? landThroughQueue(attempt, checked.next, steps);
}
