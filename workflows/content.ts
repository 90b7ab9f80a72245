import { proxyActivities } from '@temporalio/workflow';
import type { ContentActivities } from '../activities/content';
import type { StepOptions } from '../core/contracts/operations';

/** Ends whatever has outlived its time. */
export function expire(steps: StepOptions): ReturnType<ContentActivities['expire']> {
  return proxyActivities<ContentActivities>(steps.long).expire();
}
