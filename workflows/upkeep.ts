import { proxyActivities } from '@temporalio/workflow';
import type { UpkeepActivities } from '../activities/upkeep';
import type { StepOptions } from '../core/operations';
import type { GcOptions, RepackOptions } from '../core/storage';

/** Takes over a dead round, restarts operations that have no workflow, and ends those past their deadline. */
export function reap(steps: StepOptions): ReturnType<UpkeepActivities['reap']> {
  return proxyActivities<UpkeepActivities>(steps.long).reap();
}

/** Checks every view against the root. */
export function audit(steps: StepOptions): ReturnType<UpkeepActivities['auditViews']> {
  return proxyActivities<UpkeepActivities>(steps.long).auditViews();
}

/** Ends whatever has outlived its time. */
export function expire(steps: StepOptions): ReturnType<UpkeepActivities['expire']> {
  return proxyActivities<UpkeepActivities>(steps.long).expire();
}

/** A lasting fault fails the workflow, where operators see it. The schedule tries again anyway. */
const MOST_ATTEMPTS = 5;

function withFewTries({ long }: StepOptions): UpkeepActivities {
  return proxyActivities<UpkeepActivities>({ ...long, retry: { ...long.retry, maximumAttempts: MOST_ATTEMPTS } });
}

/** Packs loose objects, merges small packs and extends the commit-graph. */
export function repack(steps: StepOptions, options: RepackOptions = {}): ReturnType<UpkeepActivities['repackStore']> {
  return withFewTries(steps).repackStore(options);
}

/** Marking and sweeping are one step: the marks are good only while its lock is held, and too large for a history. */
export function gc(steps: StepOptions, options: GcOptions = {}): ReturnType<UpkeepActivities['collectGarbage']> {
  return withFewTries(steps).collectGarbage(options);
}
