import { proxyActivities } from '@temporalio/workflow';
import type { RecoveryActivities } from '../activities/recovery';
import type { StepOptions } from '../core/contracts/operations';

/** Takes over a dead round, restarts operations that have no workflow, and ends those past their deadline. */
export function reap(steps: StepOptions): ReturnType<RecoveryActivities['reap']> {
  return proxyActivities<RecoveryActivities>(steps.long).reap();
}

/** Checks every view against the root. */
export function audit(steps: StepOptions): ReturnType<RecoveryActivities['auditViews']> {
  return proxyActivities<RecoveryActivities>(steps.long).auditViews();
}
