import type { Monorepo } from '../activities';
import { startFollowers } from '../activities/outbox';
import type { RunningWorker } from './worker';

/** Keeps events, webhooks and the file index up with landings. It outlasts any fault, so it never fails the process. */
export async function startOutbox(repo: Monorepo): Promise<RunningWorker> {
  const stop = await startFollowers(repo);
  return { running: Promise.resolve(), stop: () => Promise.resolve(stop()) };
}
