import { proxyActivities } from '@temporalio/workflow';
import type { ExpireActivities, RecoveryActivities, StorageActivities } from '../activities/upkeep';
import type { StepOptions } from '../core/operations';
import type { GcOptions, RepackOptions } from '../core/storage';

/** Takes over a dead round, restarts operations that have no workflow, and ends those past their deadline. */
export function reap(steps: StepOptions): ReturnType<RecoveryActivities['reap']> {
  return proxyActivities<RecoveryActivities>(steps.long).reap();
}

/** Checks every view against the root. */
export function audit(steps: StepOptions): ReturnType<RecoveryActivities['auditViews']> {
  return proxyActivities<RecoveryActivities>(steps.long).auditViews();
}

/** Ends whatever has outlived its time. */
export function expire(steps: StepOptions): ReturnType<ExpireActivities['expire']> {
  return proxyActivities<ExpireActivities>(steps.long).expire();
}

/** A lasting fault fails the workflow, where operators see it. The schedule tries again anyway. */
const MOST_ATTEMPTS = 5;

function activities({ long }: StepOptions): StorageActivities {
  return proxyActivities<StorageActivities>({ ...long, retry: { ...long.retry, maximumAttempts: MOST_ATTEMPTS } });
}

/** Packs loose objects, merges small packs and extends the commit-graph. */
export function repack(steps: StepOptions, options: RepackOptions = {}): ReturnType<StorageActivities['repackStore']> {
  return activities(steps).repackStore(options);
}

/** Marking and sweeping are one step: the marks are good only while its lock is held, and too large for a history. */
export function gc(steps: StepOptions, options: GcOptions = {}): ReturnType<StorageActivities['collectGarbage']> {
  return activities(steps).collectGarbage(options);
}
