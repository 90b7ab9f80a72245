import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { UserError } from '../../core/user-error';
import { type Child, type Command, spawnChild } from './child';

const POLL_MS = 50;
const FIRST_BACKOFF_MS = 100;
const MAX_BACKOFF_MS = 5_000;
/** A service that ran this long is not in a crash loop, so the pause before its restart starts small again. */
const STEADY_MS = 10_000;

export interface EmbeddedOptions {
  /** The caller holds its lock: starting a service ends any earlier process of that service. */
  dataDir: string;
  log: Logger;
  /** From a setting: PostgreSQL's bin directory, or the temporal executable. */
  program?: string;
}

export interface Service {
  title: string;
  /** Names its pid file and its log. */
  name: string;
  command: Command;
  stopSignal: NodeJS.Signals;
  startTimeoutMs: number;
  stopTimeoutMs: number;
  /** Ends the processes and removes the lock files of an earlier run. */
  clearLeftovers(): Promise<void>;
  /** Runs before each launch, once the leftovers are gone. */
  prepare(): Promise<void>;
  /** Rejects until the service can be used. */
  probe(): Promise<void>;
}

/** Resolves once the service is ready, then restarts it whenever it dies. A failed first start is not retried. */
export async function supervise(service: Service, dataDir: string, log: Logger): Promise<{ stop(): Promise<void> }> {
  const stopping = new AbortController();
  const first = await launch(service, dataDir, stopping.signal);
  const supervising = keepRunning(service, dataDir, first, stopping.signal, log);
  return {
    stop: () => {
      stopping.abort();
      return supervising;
    },
  };
}

async function keepRunning(
  service: Service,
  dataDir: string,
  first: Child,
  stopping: AbortSignal,
  log: Logger,
): Promise<void> {
  let child = first;
  let backoffMs = FIRST_BACKOFF_MS;
  stopping.addEventListener('abort', () => void child.stop(service.stopTimeoutMs));

  while (!stopping.aborted) {
    const readyAt = performance.now();
    const how = await child.ended;
    if (performance.now() - readyAt > STEADY_MS) backoffMs = FIRST_BACKOFF_MS;
    if (!stopping.aborted) log.warn(`${service.title} died (${how}); restarting it`);

    while (!stopping.aborted && !child.isRunning()) {
      try {
        await sleep(backoffMs, undefined, { signal: stopping });
        backoffMs = Math.min(backoffMs * 2, MAX_BACKOFF_MS);
        child = await launch(service, dataDir, stopping);
        log.info(`${service.title} is running again`);
      } catch (error) {
        if (!stopping.aborted) log.error(`${(error as Error).message}\nTrying again in ${backoffMs} ms`);
      }
    }
  }
  await retire(service, dataDir, child);
}

async function launch(service: Service, dataDir: string, stopping: AbortSignal): Promise<Child> {
  await service.clearLeftovers();
  await service.prepare();
  const logFile = join(dataDir, `${service.name}.log`);
  const child = spawnChild(service.command, logFile, service.stopSignal);
  try {
    await writeFile(pidFile(service, dataDir), `${child.pid}\n`);
    await untilReady(service, child, stopping);
    return child;
  } catch (error) {
    const cause = `(${(error as Error).message}). From ${logFile}:\n${child.lastOutput()}`;
    await retire(service, dataDir, child);
    throw new UserError(`${service.title} did not start ${cause}`);
  }
}

async function untilReady(service: Service, child: Child, stopping: AbortSignal): Promise<void> {
  const deadline = performance.now() + service.startTimeoutMs;
  while (child.isRunning()) {
    try {
      await service.probe();
      if (child.isRunning()) return;
    } catch (error) {
      if (performance.now() > deadline) throw error;
      await sleep(POLL_MS, undefined, { signal: stopping });
    }
  }
  throw new Error(await child.ended);
}

async function retire(service: Service, dataDir: string, child: Child): Promise<void> {
  await child.stop(service.stopTimeoutMs);
  await service.clearLeftovers();
  await rm(pidFile(service, dataDir), { force: true });
}

function pidFile(service: Service, dataDir: string): string {
  return join(dataDir, `${service.name}.pid`);
}
