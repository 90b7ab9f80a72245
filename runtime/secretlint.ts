import { once } from 'node:events';
import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import type { Credential, Search } from '../core/secrets';
import { Turns } from './turns';

const turns = new Turns({ name: 'searches for secrets', atOnce: 1, spare: 2 });
const idle: Worker[] = [];

/** Searches one file in a worker thread, where a slow pattern holds up no request. `signal` ends that thread. */
export function findCredentials(search: Search, signal: AbortSignal): Promise<Credential[]> {
  return turns.run(
    async () => {
      const thread = idle.pop() ?? new Worker(join(__dirname, 'secretlint-thread.js'));
      try {
        thread.postMessage(search);
        const [found] = (await once(thread, 'message', { signal })) as [Credential[]];
        thread.unref();
        idle.push(thread);
        return found;
      } catch (error) {
        await thread.terminate();
        throw error;
      }
    },
    { signal },
  );
}
