import type { NativeConnection } from '@temporalio/worker';
import type { Monorepo } from '../activities';
import { startHostWorker } from './host';
import { startOutbox } from './outbox';
import { ensureSchedules, ensureSearchAttributes } from './schedules';
import { startWorker, type RunningWorker } from './worker';

export { connectWorker } from './connection';

/** Starts all that a worker process runs. Each part is handed to `own` at once, to be stopped whatever fails later. */
export async function startWorkers(
  repo: Monorepo,
  connection: NativeConnection,
  own: (worker: RunningWorker) => void,
): Promise<void> {
  own(await startWorker(repo, connection));
  await ensureSearchAttributes(repo.workflows);
  own(await startHostWorker(repo, connection));
  own(await startOutbox(repo));
  await ensureSchedules(repo.workflows);
}
