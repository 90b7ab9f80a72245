import { proxyActivities, proxyLocalActivities } from '@temporalio/workflow';
import type { ContentActivities } from '../activities/content';
import type { Attempt, StepOptions, Verdict } from '../core/contracts/operations';
import { landThroughQueue } from './queue';

/** A push to a mounted repository. Only a change to its default branch moves the root, and so needs the queue. */
export async function attach(attempt: Attempt, steps: StepOptions): Promise<Verdict> {
  const checked = await proxyActivities<ContentActivities>(steps.long).checkMount(attempt);
  if (checked.verdict) return checked.verdict;
  if (checked.next.needsQueue) return landThroughQueue(attempt, checked.next, steps);
  return proxyLocalActivities<ContentActivities>(steps.local).swapRefs(attempt);
}

/** Ends whatever has outlived its time. */
export function expire(steps: StepOptions): ReturnType<ContentActivities['expire']> {
  return proxyActivities<ContentActivities>(steps.long).expire();
}
