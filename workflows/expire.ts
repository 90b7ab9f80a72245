import { proxyActivities } from '@temporalio/workflow';
import type { ExpireActivities } from '../activities/expire';
import type { StepOptions } from '../core/contracts/operations';

/** Ends whatever has outlived its time. */
export function expire(steps: StepOptions): ReturnType<ExpireActivities['expire']> {
  return proxyActivities<ExpireActivities>(steps.long).expire();
}
