import type { NativeConnection } from '@temporalio/worker';
import type { Monorepo } from '../activities';
import { announceHost, hostActivities } from '../activities/worktrees';
import { hostQueue } from '../core/worktrees';
import { runWorker, type RunningWorker } from './worker';

/** The worker for this host's own task queue, which has the steps that touch its worktrees. */
export async function startHostWorker(repo: Monorepo, connection: NativeConnection): Promise<RunningWorker> {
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
