import { join } from 'node:path';
import { Worker, type NativeConnection, type WorkerOptions } from '@temporalio/worker';
import { createActivities, type Monorepo } from '../activities';
import { UserError } from '../core/user-error';
import { messageOf, PACKAGE_ROOT } from '../runtime/files';

/** Made by the build, so that no start has to bundle. */
export const WORKFLOW_BUNDLE = join(PACKAGE_ROOT, 'dist/workflow-bundle.js');

const SHORTEST_HEARTBEAT_MS = 1000;
/** How late a busy worker's heartbeat may be before its activity is given to another. */
const HEARTBEAT_SLACK_MS = 4000;

export interface RunningWorker {
  /** Rejects if the worker fails for good. */
  running: Promise<void>;
  /** Lets running activities, and so running rounds, finish. */
  stop(): Promise<void>;
}

/** The worker for the shared task queue: it runs every workflow, and every step that any host can do. */
export function startWorker(repo: Monorepo, connection: NativeConnection): Promise<RunningWorker> {
  const { taskQueue, worker } = repo.workflows.settings;
  return runWorker(repo, connection, {
    taskQueue,
    workflowBundle: { codePath: WORKFLOW_BUNDLE },
    activities: createActivities(repo),
    maxConcurrentWorkflowTaskExecutions: worker.workflowTaskSlots,
    maxConcurrentLocalActivityExecutions: worker.localActivitySlots,
    maxCachedWorkflows: worker.cachedWorkflows,
    stickyQueueScheduleToStartTimeout: worker.stickyTimeout,
  });
}

export async function runWorker(
  repo: Monorepo,
  connection: NativeConnection,
  options: WorkerOptions,
): Promise<RunningWorker> {
  const { namespace, worker: tuning, steps } = repo.workflows.settings;
  const worker = await Worker.create({
    connection,
    namespace,
    maxConcurrentActivityTaskExecutions: tuning.activitySlots,
    // Temporal Cloud bills each heartbeat, so no more are sent than the timeout needs.
    maxHeartbeatThrottleInterval: Math.max(SHORTEST_HEARTBEAT_MS, steps.long.heartbeatTimeout - HEARTBEAT_SLACK_MS),
    shutdownGraceTime: tuning.shutdownGrace,
    shutdownForceTime: 2 * tuning.shutdownGrace,
    ...options,
  }).catch((error: unknown) => {
    throw new UserError(`Cannot work in the Temporal namespace ${namespace}: ${messageOf(error)}`);
  });
  const running = worker.run();
  return {
    running,
    async stop() {
      if (worker.getState() === 'RUNNING') worker.shutdown();
      await running;
    },
  };
}
