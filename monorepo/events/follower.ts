import { setTimeout as sleep } from 'node:timers/promises';
import type { Shift } from '../../core/events';
import type { Watch } from '../../db/notifier';
import type { Monorepo } from '../monorepo';

/** What a pass found: nothing to do, work that it finished, more than it could take, or a reason to wait. */
export type Pass = 'nothing' | 'finished' | 'more' | { pauseMs: number };

/** Background work that keeps up with landings. Its progress is in PostgreSQL, so its workflow carries no state. */
export interface Follower {
  workflow: 'outbox' | 'fileIndex' | 'webhook' | 'mirror' | 'trains';
  /** Which one, if the workflow serves several. */
  name?: string;
  /** News on this topic means that it may be behind. */
  topic: string;
  /** The rest after a pass that took this long. The next batch gathers in it. */
  restMs?(passMs: number): number;
  isBehind(): Promise<boolean>;
  pass(signal: AbortSignal): Promise<Pass>;
}

/** A follower is woken by a notification. It also polls, in case one was lost. */
const BUSY_POLL_MS = 2000;
const IDLE_POLL_MS = 10_000;
const RESTART_MS = 500;
const LONGEST_SHIFT_MS = 600_000;

/** Runs `work` with a watch that also rings when the signal fires. */
async function watching<T>(
  { notifier }: Monorepo,
  topic: string,
  signal: AbortSignal,
  work: (watch: Watch) => Promise<T>,
): Promise<T> {
  const watch = notifier.watch(topic);
  const ring = (): void => watch.ring();
  signal.addEventListener('abort', ring);
  try {
    return await work(watch);
  } finally {
    signal.removeEventListener('abort', ring);
    watch.close();
  }
}

/** One activity's work: batch after batch until none has come for a while, so Temporal is not told of each landing. */
export function workShift(repo: Monorepo, follower: Follower, signal: AbortSignal): Promise<Shift> {
  const lingerMs = repo.settings.events.lingerSeconds * 1000;
  const endAt = Date.now() + LONGEST_SHIFT_MS;
  return watching(repo, follower.topic, signal, async (watch) => {
    for (let idleAt = Date.now() + lingerMs; !signal.aborted;) {
      if (Date.now() >= endAt) return { pauseMs: 0 };
      const beganAt = Date.now();
      const pass = await follower.pass(signal);
      if (typeof pass === 'object') return pass;
      if (pass !== 'nothing') idleAt = Date.now() + lingerMs;
      else if (Date.now() >= idleAt) break;
      if (pass === 'finished' && follower.restMs) {
        await sleep(follower.restMs(Date.now() - beganAt), undefined, { signal }).catch(() => undefined);
      }
      if (pass !== 'more') await watch.next(Math.min(BUSY_POLL_MS, idleAt - Date.now()));
    }
    return { idle: true };
  });
}

/**
 * Sees that the follower has a workflow whenever it is behind, until `stopping` fires. Every worker does this, from
 * what PostgreSQL says, so it does not matter which workflows Temporal remembers.
 */
export function keepUp(repo: Monorepo, follower: Follower, stopping: AbortSignal): Promise<void> {
  const { workflow, name, topic } = follower;
  return watching(repo, topic, stopping, async (watch) => {
    while (!stopping.aborted) {
      try {
        if (!(await follower.isBehind())) {
          await watch.next(IDLE_POLL_MS);
          continue;
        }
        await runWorkflow(repo, follower, stopping);
      } catch (error) {
        if (!stopping.aborted) repo.log.debug({ err: error, workflow, name }, 'lost sight of a background workflow');
      }
      await sleep(RESTART_MS);
    }
  });
}

async function runWorkflow(
  { workflows }: Monorepo,
  { workflow, name }: Follower,
  stopping: AbortSignal,
): Promise<void> {
  const { client, settings } = workflows;
  const which = name === undefined ? [] : [name];
  const handle = await workflows.call(() =>
    client.workflow.start(workflow, {
      workflowId: [settings.taskQueue, workflow, ...which].join('-'),
      workflowIdConflictPolicy: 'USE_EXISTING',
      args: [settings.steps, ...which],
      taskQueue: settings.taskQueue,
      workflowTaskTimeout: settings.worker.workflowTaskTimeout,
    }),
  );
  await client.withAbortSignal(stopping, () => handle.result());
}
