import type { NativeConnection } from '@temporalio/worker';
import type { Monorepo } from '../activities';
import { startFollowers } from '../activities/events';
import { hostActivities } from '../activities/worktrees';
import { hostQueue } from '../core/worktrees';
import { announceHost } from '../monorepo/worktrees/hosts';
import { checkNamespace, ensureSearchAttributes } from './namespace';
import { keepSchedules } from './schedules';
import { runWorker, startWorker, type RunningWorker } from './worker';

export { connectWorker } from './connection';

/** Starts all that a worker process runs. Each part is handed to `own` at once, to be stopped whatever fails later. */
export async function startWorkers(
  repo: Monorepo,
  connection: NativeConnection,
  own: (worker: RunningWorker) => void,
): Promise<void> {
  await checkNamespace(repo.workflows);
  own(await startWorker(repo, connection));
  await ensureSearchAttributes(repo.workflows);
  own(await startHostWorker(repo, connection));
  own(await startOutbox(repo));
  own(await keepSchedules(repo.workflows, repo.log));
}

/** Keeps events, webhooks and the file index up with landings. It outlasts any fault, so it never fails the process. */
async function startOutbox(repo: Monorepo): Promise<RunningWorker> {
  const stop = await startFollowers(repo);
  return { running: Promise.resolve(), stop: () => Promise.resolve(stop()) };
}

/** The worker for this host's own task queue, which has the steps that touch its worktrees. */
async function startHostWorker(repo: Monorepo, connection: NativeConnection): Promise<RunningWorker> {
  const stopAnnouncing = await announceHost(repo);
  const worker = await runWorker(repo, connection, {
    taskQueue: hostQueue(repo.workflows.settings.taskQueue, repo.settings.worktrees.host),
    activities: hostActivities(repo),
  });
  return {
    running: worker.running,
    stop() {
      stopAnnouncing();
      return worker.stop();
    },
  };
}
