import type { NativeConnection } from '@temporalio/worker';
import type { Monorepo } from '../activities';
import type { RunningWorker } from './worker';

export function startHostWorker(repo: Monorepo, connection: NativeConnection): Promise<RunningWorker> {
  void [repo, connection];
  return Promise.resolve({ running: Promise.resolve(), stop: () => Promise.resolve() });
}
