import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { mkdir } from 'node:fs/promises';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { counted, oneLine } from '../core/text';
import { messageOf } from '../runtime/files';
import { SharedCache } from './cache';
import { Checkouts } from './checkout';
import { runCommand } from './command';
import { Job, type ClaimedRun, type Equipment, type Result } from './job';
import type { Origin } from './lfs';
import { Link, within } from './link';
import { removeTree } from './programs';
import { makeWorkspace, type Sandbox } from './sandbox';

const CLAIM_WAIT_SECONDS = 20;
const LEAVE_AFTER_MS = 5_000;
/** After a lost run, so that a runner which is broken lets a sound one take the next try. */
const REST_MS = 2_000;

export interface RunnerOptions {
  origin: Origin;
  jobs: number;
  sandbox: Sandbox;
  /** For checkouts and objects. No other process uses it, and it is emptied at the start and the end. */
  workDir: string;
  cacheDir?: string;
  say(line: string): void;
}

/** Tries the sandbox on a command that does nothing. Gives what went wrong, if anything did. */
export async function sandboxProblem(
  sandbox: Sandbox,
  workDir: string,
  signal: AbortSignal,
): Promise<string | undefined> {
  const directory = join(workDir, 'trial');
  try {
    await removeTree(directory);
    const workspace = await makeWorkspace(directory);
    const ignore = (): void => undefined;
    const command = { text: 'exit 42', path: '/', timeoutSeconds: 60, signal, onBegin: ignore, onOutput: ignore };
    const ending = await runCommand(await sandbox(workspace, false), { ...command, checkout: workspace.checkout });
    if (ending.outcome === 'lost') return ending.reason;
    return ending.outcome === 'exited' && ending.exitCode === 42
      ? undefined
      : "The command's exit code did not come back.";
  } catch (error) {
    return messageOf(error);
  }
}

function describe(result: Result | undefined): string {
  if (result === undefined) return 'is no longer wanted';
  if (result.outcome === 'exited') return result.exitCode === 0 ? 'passed' : `failed with exit code ${result.exitCode}`;
  return { timeout: 'timed out', released: 'was handed back', lost: `was lost: ${result.reason}` }[result.outcome];
}

/** Takes runs from the server and carries them out, `jobs` at a time. */
export class Runner {
  private readonly id = randomUUID();
  private isReady = false;

  constructor(private readonly options: RunnerOptions) {}

  /** Works until `signal` aborts, then hands back its runs. It throws if the server refuses it. */
  async work(signal: AbortSignal): Promise<void> {
    const { jobs, workDir } = this.options;
    await removeTree(workDir);
    await mkdir(workDir, { mode: 0o700 });
    const results = await within(signal, (stop) => {
      const equipment = this.equip(stop.signal);
      const loops = Array.from({ length: jobs }, () => this.takeRuns(equipment).finally(() => stop.abort()));
      return Promise.allSettled(loops);
    });
    await removeTree(workDir);
    for (const result of results) if (result.status === 'rejected') throw result.reason;
  }

  private equip(stopping: AbortSignal): Equipment {
    const { origin, sandbox, workDir, cacheDir } = this.options;
    const say = (line: string): void => this.options.say(line);
    const leave = new AbortController();
    setMaxListeners(0, stopping, leave.signal);
    stopping.addEventListener('abort', () => setTimeout(() => leave.abort(), LEAVE_AFTER_MS).unref());
    const link = new Link(origin, say);
    // A run's number may be given out again after a restore, so its subject must match too.
    const hasLanded = (id: number, subject: string): Promise<boolean> =>
      link
        .ask(stopping, (api) => api.call('GET /runs/:id', { params: { id } }))
        .then((run) => run.landed && run.subject === subject)
        .catch(() => false);
    const cache = cacheDir === undefined ? undefined : new SharedCache(cacheDir, hasLanded);
    const checkouts = new Checkouts(origin, join(workDir, 'objects'));
    return { link, checkouts, sandbox, cache, say, stopping, leaving: leave.signal };
  }

  private async takeRuns(equipment: Equipment): Promise<void> {
    const { stopping } = equipment;
    let tidied: Promise<void> | undefined;
    while (!stopping.aborted) {
      const run = await this.claim(equipment);
      if (!run) continue;
      const directory = join(this.options.workDir, randomUUID());
      const name = oneLine(`Run ${run.id} (${run.check} in ${run.path})`);
      const startedAt = performance.now();
      equipment.say(`${name} started.`);
      const result = await new Job(equipment, run, directory).carryOut();
      equipment.say(`${name}, after ${((performance.now() - startedAt) / 1000).toFixed(1)} s, ${describe(result)}`);
      // The next run does not wait for this one's files to go.
      await tidied;
      tidied = removeTree(directory).catch((error: unknown) => equipment.say(messageOf(error)));
      if (result?.outcome === 'lost') await sleep(REST_MS);
    }
    await tidied;
  }

  private async claim({ link, stopping }: Equipment): Promise<ClaimedRun | null> {
    const { jobs, origin } = this.options;
    // The first claim does not wait, so that the user learns at once whether the token will do.
    const waitSeconds = this.isReady ? CLAIM_WAIT_SECONDS : 0;
    const body = { runner: this.id, name: hostname(), jobs, waitSeconds };
    try {
      const { run } = await link.ask(stopping, (api) => api.call('POST /runs/claim', { body }), waitSeconds);
      if (!this.isReady) this.options.say(`The runner is ready, with ${counted(jobs, 'job')} for ${origin.url}.`);
      this.isReady = true;
      return run;
    } catch (error) {
      if (stopping.aborted) return null;
      throw error;
    }
  }
}
