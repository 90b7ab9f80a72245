import { proxyActivities, proxyLocalActivities } from '@temporalio/workflow';
import type { QueueActivities } from '../activities/queue';
import type { Attempt, StepOptions, Verdict } from '../core/contracts/operations';
import { landThroughQueue } from './queue';

/** A direct push. A refusal is a result like any other, so a failed workflow always means a fault. */
export async function push(attempt: Attempt, steps: StepOptions): Promise<Verdict> {
  const checked = await proxyLocalActivities<QueueActivities>(steps.local).checkPush(attempt);
  return checked.verdict ?? landThroughQueue(attempt, checked.next, steps);
}

/** A push of existing history. Checking it can take long, so that step is an ordinary activity. */
async function importHistory(attempt: Attempt, steps: StepOptions): Promise<Verdict> {
  const checked = await proxyActivities<QueueActivities>(steps.long).checkImport(attempt);
  return checked.verdict ?? landThroughQueue(attempt, checked.next, steps);
}

export { importHistory as import };
