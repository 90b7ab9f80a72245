import type { Monorepo } from '../activities';
import type { RunningWorker } from './worker';

export function startOutbox(repo: Monorepo): Promise<RunningWorker> {
  void repo;
  return Promise.resolve({ running: Promise.resolve(), stop: () => Promise.resolve() });
}
