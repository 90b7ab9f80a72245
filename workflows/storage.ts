import { proxyActivities } from '@temporalio/workflow';
import type { StorageActivities } from '../activities/storage';
import type { StepOptions } from '../core/contracts/operations';
import type { GcOptions, RepackOptions } from '../core/contracts/storage';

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
