import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { Answer, Body } from '../client';
import { oneLine } from '../core/text';
import { failpoint } from '../runtime/failpoints';
import { messageOf } from '../runtime/files';
import type { SharedCache } from './cache';
import type { Checkouts } from './checkout';
import { runCommand, type Ending } from './command';
import { within, type Link } from './link';
import { RunLog } from './log';
import { removeTree } from './programs';
import { makeWorkspace, type Sandbox } from './sandbox';

export type ClaimedRun = NonNullable<Answer<'POST /runs/claim'>['run']>;
export type Result = Omit<Body<'POST /runs/:id/result'>, 'try'>;

const CHECKOUT_ATTEMPTS = 3;
const MAX_REASON_CHARS = 1_000;
const LONGEST_POLL_SECONDS = 60;

/** What all of a runner's jobs share. */
export interface Equipment {
  link: Link;
  checkouts: Checkouts;
  sandbox: Sandbox;
  cache?: SharedCache;
  say(line: string): void;
  /** Aborts when the runner is told to stop. */
  stopping: AbortSignal;
  /** Aborts a few seconds later, when it gives up on telling the server. */
  leaving: AbortSignal;
}

/** One try of a run, from its checkout to its result. */
export class Job {
  private began = false;
  private heartbeat?: AbortController;

  constructor(
    private readonly equipment: Equipment,
    private readonly run: ClaimedRun,
    /** A directory that does not exist yet. The caller removes it. */
    private readonly directory: string,
  ) {}

  /** Gives what it reported, or undefined if the server took the run back. It never rejects. */
  carryOut(): Promise<Result | undefined> {
    const { link, stopping, leaving } = this.equipment;
    const [params, ofTry] = [{ id: this.run.id }, { try: this.run.try }];
    const complain = (error: unknown): void => this.equipment.say(`Run ${params.id}: ${messageOf(error)}`);
    const log = new RunLog(async (part, text) => {
      const body = { ...ofTry, part, text };
      await link.ask(leaving, (api) => api.call('POST /runs/:id/log', { params, body })).catch(complain);
    });

    return within(stopping, async (work) => {
      const beating = this.keepAlive(work.signal).finally(() => work.abort());
      const ending = await this.execute(log, work.signal).catch((error: unknown): Ending => ({
        outcome: 'lost',
        reason: messageOf(error),
      }));
      await failpoint('runner.ran');
      await log.end();
      await failpoint('runner.logged');
      // A service manager may signal the command along with the runner, and that is no failure of the check.
      const result: Result | undefined = stopping.aborted
        ? { outcome: 'released' }
        : work.signal.aborted
          ? undefined
          : ending;
      if (result) {
        const body = {
          ...ofTry,
          ...result,
          reason: result.reason && oneLine(result.reason).slice(0, MAX_REASON_CHARS),
        };
        await link.ask(leaving, (api) => api.call('POST /runs/:id/result', { params, body })).catch(complain);
      }
      work.abort();
      await beating;
      return result;
    });
  }

  /** Keeps a heartbeat open, and returns when the server says to stop or `signal` aborts. */
  private async keepAlive(signal: AbortSignal): Promise<void> {
    const waitSeconds = Math.min(this.run.silenceSeconds / 3, LONGEST_POLL_SECONDS);
    for (let stop = false; !stop && !signal.aborted;) {
      stop = await within(signal, (heartbeat) => {
        this.heartbeat = heartbeat;
        // One that was not cut short here has been refused: the token is revoked, or the run is unknown.
        return this.beat(heartbeat.signal, waitSeconds).catch(() => !heartbeat.signal.aborted);
      });
    }
  }

  private async beat(signal: AbortSignal, waitSeconds: number): Promise<boolean> {
    const request = { params: { id: this.run.id }, body: { try: this.run.try, began: this.began, waitSeconds } };
    const { link } = this.equipment;
    return (await link.ask(signal, (api) => api.call('POST /runs/:id/heartbeat', request), waitSeconds)).stop;
  }

  private async execute(log: RunLog, signal: AbortSignal): Promise<Ending> {
    const { run, equipment } = this;
    const { cache, sandbox } = equipment;
    await failpoint('runner.claimed');
    const workspace = await makeWorkspace(this.directory);
    for (const name of await this.checkOut(workspace.checkout, signal)) {
      log.write(`[${name} is left as an LFS pointer, since its content was never uploaded]\n`);
    }
    await failpoint('runner.checkedOut');
    const copy = join(this.directory, 'cache');
    await cache?.lend(run, copy);
    const ending = await runCommand(await sandbox({ ...workspace, cache: cache && copy }, run.network), {
      text: run.command,
      checkout: workspace.checkout,
      path: run.path,
      timeoutSeconds: run.timeoutSeconds,
      signal,
      onOutput: (text) => log.write(text),
      onBegin: () => {
        this.began = true;
        // The next one, which goes at once, says so.
        this.heartbeat?.abort();
      },
    });
    if (ending.outcome === 'exited' && ending.exitCode === 0 && !signal.aborted) {
      await cache?.keep(run, copy).catch((error) => equipment.say(`Run ${run.id} left no cache: ${messageOf(error)}`));
    }
    return ending;
  }

  /** A fetch fails when the server goes away, so each new attempt waits until it answers. */
  private async checkOut(checkout: string, signal: AbortSignal): Promise<string[]> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.equipment.checkouts.make(this.run, checkout, signal);
      } catch (error) {
        if (attempt === CHECKOUT_ATTEMPTS || (await this.beat(signal, attempt - 1))) throw error;
      }
      await removeTree(checkout);
      await mkdir(checkout);
    }
  }
}
