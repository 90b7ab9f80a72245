import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { findLiveWorkers, forgetWorker, noteWorker } from '../../db/health';
import { findLockHolder, type LockHolder } from '../../db/locks';
import { findActiveRows, readControl, type QueueControl } from '../../db/queue';
import { gauge } from '../../runtime/metrics';
import { repeat } from '../../runtime/repeat';
import { measureMirrors } from '../events/mirrors';
import { measureEventLag } from '../events/outbox';
import type { Monorepo } from '../monorepo';
import { measureTrains } from '../trains/report';
import { measureBlocked } from './blocked';

/** How the shared state stands. Every process reads the same. */
export interface Vitals extends QueueControl {
  depth: number;
  oldestSeconds: number;
  lockHolder: LockHolder | undefined;
  workers: string[];
}

/** A probe must answer even when a service hangs. */
const PATIENCE_MS = 4000;

const databaseUp = gauge('database_up', 'Whether PostgreSQL answered; if not, the gauges read from it are old');
const freeDisk = gauge('disk_free_bytes', 'Free space beside the objects');
const depth = gauge('queue_depth', 'Rows that are queued or running');
const oldest = gauge('queue_oldest_seconds', 'How long the row at the head has been in the queue');
const paused = gauge('queue_paused', 'Whether an operator has paused the queue');
const hardStopped = gauge('queue_hard_stopped', 'Whether the queue is stopped because it was bypassed');
const lockAge = gauge('lock_age_seconds', 'Age of the transaction that holds the write lock now');
const workers = gauge('workers', 'Workers that are alive');

export function impatiently<T>(answer: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error(`no answer in ${PATIENCE_MS} ms`)), PATIENCE_MS);
    void answer.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

export async function readVitals({ db }: Monorepo): Promise<Vitals> {
  const [control, rows, lockHolder, workers] = await Promise.all([
    readControl(db),
    findActiveRows(db),
    findLockHolder(db),
    findLiveWorkers(db),
  ]);
  return { ...control, depth: rows.length, oldestSeconds: rows[0]?.waitedSeconds ?? 0, lockHolder, workers };
}

/** Call it before metrics are read. */
export async function refreshGauges(repo: Monorepo): Promise<void> {
  freeDisk.set(repo.store.freeBytes());
  const measuring = [measureEventLag(repo), measureTrains(repo), measureBlocked(repo), measureMirrors(repo)];
  const [vitals] = await impatiently(Promise.all([readVitals(repo), ...measuring])).catch(() => []);
  databaseUp.set(Number(vitals !== undefined));
  if (!vitals) return;
  depth.set(vitals.depth);
  oldest.set(vitals.oldestSeconds);
  paused.set(Number(vitals.paused));
  hardStopped.set(Number(vitals.hardStopped));
  lockAge.set(vitals.lockHolder?.heldSeconds ?? 0);
  workers.set(vitals.workers.length);
}

const BEAT_MS = 2000;

/** Shows every process that this worker is alive, from when this resolves until it is stopped. */
export async function announceWorker({ db, log }: Monorepo): Promise<{ stop(): Promise<void> }> {
  const id = randomUUID();
  const note = (): Promise<void> => noteWorker(db, id, `${process.pid}@${hostname()}`);
  const stopping = new AbortController();
  await note();
  const beating = repeat(BEAT_MS, stopping.signal, note, (err) =>
    log.debug({ err }, 'cannot show that this worker is alive'),
  );
  return {
    async stop() {
      stopping.abort();
      await impatiently(beating.then(() => forgetWorker(db, id)));
    },
  };
}
