import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { forgetWorker, noteWorker } from '../../db/workers';
import type { Monorepo } from '../monorepo';

const BEAT_MS = 2000;

/** Shows every process that this worker is alive, from when this resolves until it is stopped. */
export async function announceWorker({ db, log }: Monorepo): Promise<{ stop(): Promise<void> }> {
  const id = randomUUID();
  const note = (): Promise<void> => noteWorker(db, id, `${process.pid}@${hostname()}`);
  const stopping = new AbortController();
  await note();
  const beating = (async () => {
    while (await sleep(BEAT_MS, true, { signal: stopping.signal }).catch(() => false)) {
      await note().catch((error: unknown) => log.debug({ err: error }, 'cannot show that this worker is alive'));
    }
  })();
  return {
    async stop() {
      stopping.abort();
      await beating;
      await forgetWorker(db, id);
    },
  };
}
