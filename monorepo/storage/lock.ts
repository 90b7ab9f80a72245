import { setTimeout as sleep } from 'node:timers/promises';
import type { Pool } from 'pg';
import { withConnection } from '../../db/pool';
import { findUpkeep, releaseUpkeepLock, showUpkeep, tryUpkeepLock } from '../../db/storage';

const POLL_MS = 200;

/** One run of repacking, GC or backup. */
export interface Upkeep {
  /** Fires if the job is cancelled or has lost its lock. */
  signal: AbortSignal;
  /** Says what it is doing. Cheap enough to call for every object. */
  progress(text: string): void;
  /** Throws unless the lock has been held all along. Call it before trusting that no file was removed by another. */
  confirm(): Promise<void>;
}

export interface UpkeepOptions {
  signal?: AbortSignal;
  /** Told the progress of the job that this one waits for. */
  onWaiting?: (other: string) => void;
}

/** Runs `work` while no other repacking, GC or backup runs on any machine. It holds up no push. */
export function withUpkeepLock<T>(
  pool: Pool,
  job: string,
  { signal: cancelled, onWaiting }: UpkeepOptions,
  work: (upkeep: Upkeep) => Promise<T>,
): Promise<T> {
  return withConnection(pool, async (db) => {
    while (!(await tryUpkeepLock(db))) {
      onWaiting?.((await findUpkeep(db)) ?? 'another job');
      await sleep(POLL_MS, undefined, { signal: cancelled });
    }
    const lost = new AbortController();
    const signal = AbortSignal.any(cancelled ? [cancelled, lost.signal] : [lost.signal]);
    let latest = 'starting';
    const confirm = async (): Promise<void> => {
      await showUpkeep(db, `${job}: ${latest}`).catch((error: unknown) => lost.abort(error));
      signal.throwIfAborted();
    };
    const timer = setInterval(() => void confirm().catch(() => undefined), POLL_MS);
    try {
      await confirm();
      return await work({ signal, confirm, progress: (text) => (latest = text) });
    } finally {
      clearInterval(timer);
      if (!lost.signal.aborted) await releaseUpkeepLock(db);
    }
  });
}
