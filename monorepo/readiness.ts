import { readControl } from '../db/queue';
import type { Monorepo } from './monorepo';

/** What would keep a push from landing now. Empty when one would land. */
export async function obstaclesToLanding({ db, workflows, store, settings }: Monorepo): Promise<string[]> {
  const [queue, worker] = await Promise.all([
    readControl(db).then(
      ({ paused, hardStopped }) => (hardStopped && 'the queue is stopped') || (paused && 'the queue is paused'),
      () => 'PostgreSQL does not answer',
    ),
    workflows.hasWorker().then(
      (found) => !found && 'no worker is polling Temporal',
      () => 'Temporal does not answer',
    ),
  ]);
  const disk = store.freeBytes() < settings.limits.freeDiskBytes && 'the disk is full';
  return [queue, worker, disk].filter((obstacle) => obstacle !== false);
}
