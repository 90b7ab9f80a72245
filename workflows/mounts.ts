import { proxyActivities, proxyLocalActivities } from '@temporalio/workflow';
import type { MountActivities } from '../activities/mounts';
import type { Attempt, StepOptions, Verdict } from '../core/contracts/operations';
import { landThroughQueue } from './queue';

/** A push to a mounted repository. Only a change to its default branch moves the root, and so needs the queue. */
export async function attach(attempt: Attempt, steps: StepOptions): Promise<Verdict> {
  const checked = await proxyActivities<MountActivities>(steps.long).checkMount(attempt);
  if (checked.verdict) return checked.verdict;
  if (checked.next.needsQueue) return landThroughQueue(attempt, checked.next, steps);
  return proxyLocalActivities<MountActivities>(steps.local).swapRefs(attempt);
}
