import { createHash } from 'node:crypto';
import { mkdir, readdir, rename } from 'node:fs/promises';
import { join } from 'node:path';
import { removeTree, runProgram } from './programs';

/** How many runs' caches of one check are kept while their changes wait to land. */
const MAX_WAITING = 8;
const LANDED = 'landed';
const ENTRY = /^\d+\.(?<state>waiting|landed)\.(?<id>\d+)\.(?<subject>\w+)$/;

interface CachedRun {
  id: number;
  subject: string;
  path: string;
  check: string;
}

/**
 * The directory behind `--cache`. A run writes to a copy of its own. If it passes the copy is kept, and once its
 * change has landed, later runs of the same check start from it. So code that was never accepted can spoil nothing.
 * Each check has a folder here, with entries named `TIME.waiting.RUN.SUBJECT` or `TIME.landed.RUN.SUBJECT`.
 */
export class SharedCache {
  /** For each folder, the end of the work that is queued on it. */
  private readonly busyUntil = new Map<string, Promise<unknown>>();

  constructor(
    private readonly directory: string,
    private readonly hasLanded: (runId: number, subject: string) => Promise<boolean>,
  ) {}

  /** Makes `copy`, which must not exist, with what the run should start from. */
  async lend(run: CachedRun, copy: string): Promise<void> {
    await this.inTurn(run, async (folder) => {
      const landed = await this.newestLanded(folder);
      // A copy that fails is only a cold cache, but half of one could fail the check.
      if (landed) await runProgram('cp', ['-a', join(folder, landed), copy]).catch(() => removeTree(copy));
    });
    await mkdir(copy, { recursive: true });
  }

  /** Takes the copy of a run that passed. */
  keep(run: CachedRun, copy: string): Promise<void> {
    return this.inTurn(run, async (folder) => {
      // It may come from another file system, so it gets an entry's name only when it is whole.
      const draft = join(folder, `draft.${run.id}`);
      await runProgram('mv', [copy, draft]);
      await rename(draft, join(folder, `${Date.now()}.waiting.${run.id}.${run.subject}`));
      const names = await readdir(folder);
      const waiting = names.filter((name) => ENTRY.exec(name)?.groups?.state === 'waiting').sort();
      const drafts = names.filter((name) => name.startsWith('draft.'));
      for (const name of [...drafts, ...waiting.slice(0, -MAX_WAITING)]) await removeTree(join(folder, name));
    });
  }

  /** Asks the server about the entries that wait, newest first, and removes all that are older than the answer. */
  private async newestLanded(folder: string): Promise<string | undefined> {
    const names = (await readdir(folder)).filter((name) => ENTRY.test(name)).sort();
    for (let name = names.pop(); name !== undefined; name = names.pop()) {
      const { state, id, subject = '' } = ENTRY.exec(name)?.groups ?? {};
      if (state !== LANDED && !(await this.hasLanded(Number(id), subject))) continue;
      const landed = name.replace('waiting', LANDED);
      await rename(join(folder, name), join(folder, landed));
      for (const older of names) await removeTree(join(folder, older));
      return landed;
    }
    return undefined;
  }

  private inTurn({ path, check }: CachedRun, work: (folder: string) => Promise<void>): Promise<void> {
    const folder = join(this.directory, createHash('sha256').update(`${path}\0${check}`).digest('hex').slice(0, 32));
    const done = Promise.resolve(this.busyUntil.get(folder)).then(async () => {
      await mkdir(folder, { recursive: true, mode: 0o700 });
      await work(folder);
    });
    this.busyUntil.set(folder, Promise.allSettled([done]));
    return done;
  }
}
