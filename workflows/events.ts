import { continueAsNew, proxyActivities, sleep } from '@temporalio/workflow';
import type { OutboxActivities } from '../activities/events';
import type { Shift } from '../core/events';
import type { StepOptions } from '../core/operations';

/** Runs one activity and then starts afresh, so no history grows. It ends when idle, and a worker starts it again. */
export async function follow(work: () => Promise<Shift>, ...args: unknown[]): Promise<void> {
  const shift = await work();
  if (shift.idle) return;
  if (shift.pauseMs > 0) await sleep(shift.pauseMs);
  await continueAsNew(...args);
}

/** Numbers the events in the outbox. */
export function outbox(steps: StepOptions): Promise<void> {
  return follow(proxyActivities<OutboxActivities>(steps.long).drainOutbox, steps);
}

/** Keeps the file index up with the root. */
export function fileIndex(steps: StepOptions): Promise<void> {
  return follow(proxyActivities<OutboxActivities>(steps.long).indexFiles, steps);
}

/** Delivers to one receiver, and waits out its failures. It knows only the name: no address and no secret. */
export function webhook(steps: StepOptions, name: string): Promise<void> {
  return follow(() => proxyActivities<OutboxActivities>(steps.long).deliverWebhooks(name), steps, name);
}

/** Pushes to one mirror, and waits out its failures. It too knows only the name. */
export function mirror(steps: StepOptions, name: string): Promise<void> {
  return follow(() => proxyActivities<OutboxActivities>(steps.long).pushMirror(name), steps, name);
}
