import { existsSync, mkdirSync } from 'node:fs';
import { availableParallelism, homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { UserError } from '../core/user-error';
import { requireGit } from '../git/process';
import { Runner, sandboxProblem } from '../runner';
import { bubblewrap, unconfined, wrapped, type Sandbox } from '../runner/sandbox';
import { messageOf, PACKAGE_ROOT } from '../runtime/files';
import { createLog } from '../runtime/log';
import type { ClientFlags } from './client/command';
import { locateServer } from './client/locate';
import { DEFAULT_DATA_DIR } from './data-dir';
import { cachedBinDir, cacheDir, installFromCondaForge } from './embedded/conda';
import { openLocked } from './embedded/lock';
import { findOnPath, isExecutable } from './embedded/programs';

export interface RunnerFlags extends ClientFlags {
  jobs?: number;
  cache?: string;
  expose?: string[];
  wrap?: string;
  unconfined?: boolean;
}

const OTHER_WAYS = 'Use a container of your own with --wrap, or --unconfined if you trust everyone who can propose.';

/** Makes a directory that this process alone uses until it exits. Gives false if another has it. */
function takeDirectory(directory: string): boolean {
  try {
    mkdirSync(directory, { recursive: true, mode: 0o700 });
  } catch (error) {
    throw new UserError(`The runner cannot use ${directory}: ${messageOf(error)}`);
  }
  return openLocked(join(directory, 'runner.lock')) !== undefined;
}

/** Takes the first that is free, so what a killed runner left is cleared by the next. */
function takeWorkDir(): string {
  for (let number = 1; ; number++) {
    const directory = join(cacheDir(), 'runners', String(number));
    if (takeDirectory(directory)) return join(directory, 'work');
  }
}

async function findBubblewrap(): Promise<string> {
  if (process.platform !== 'linux') throw new UserError(`Runs can be confined only on Linux. ${OTHER_WAYS}`);
  const cached = join(cachedBinDir('bubblewrap'), 'bwrap');
  const found = [...findOnPath('bwrap'), cached].find(isExecutable);
  if (found !== undefined) return found;
  if (await installFromCondaForge('bubblewrap', createLog('info'))) return cached;
  throw new UserError(`bubblewrap was not found. Install it with \`apt install bubblewrap\`. ${OTHER_WAYS}`);
}

async function chooseSandbox(flags: RunnerFlags): Promise<Sandbox> {
  if (flags.unconfined) return unconfined;
  if (flags.wrap?.trim() === '') throw new UserError('--wrap takes a command, and was given none.');
  if (flags.wrap !== undefined) return wrapped(flags.wrap);
  const exposed = (flags.expose ?? []).map((path) => resolve(path));
  const absent = exposed.find((path) => !existsSync(path));
  if (absent) throw new UserError(`--expose names ${absent}, which does not exist.`);
  const program = await findBubblewrap();
  const usualDataDirs = ['.', PACKAGE_ROOT, ...exposed].map((directory) => join(directory, DEFAULT_DATA_DIR));
  const dataDirs = [flags.data, process.env.TRUNKLINE_DATA, ...usualDataDirs];
  const hidden = [homedir(), join(cacheDir(), 'runners'), flags.cache, ...dataDirs];
  return bubblewrap({ program, exposed, hidden: hidden.flatMap((path) => (path ? [resolve(path)] : [])) });
}

/** Runs `trunkline runner` until a signal stops it. */
export async function startRunner(flags: RunnerFlags): Promise<void> {
  const { url, token } = locateServer(flags);
  await requireGit();
  const sandbox = await chooseSandbox(flags);
  const workDir = takeWorkDir();
  const cache = flags.cache === undefined ? undefined : resolve(flags.cache);
  if (cache && !takeDirectory(cache))
    throw new UserError(`Another runner is using ${cache}. Give each its own --cache.`);

  const stop = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => stop.abort());
  const problem = await sandboxProblem(sandbox, workDir, stop.signal);
  if (stop.signal.aborted) return;
  if (problem !== undefined && flags.wrap) throw new UserError(`The --wrap command does not work. ${problem}`);
  if (problem !== undefined) throw new UserError(`Runs cannot be confined on this machine. ${problem}\n${OTHER_WAYS}`);

  const say = (line: string): void => console.log(flags.json ? JSON.stringify({ message: line }) : line);
  const jobs = flags.jobs ?? availableParallelism();
  await new Runner({ origin: { url, token }, jobs, sandbox, workDir, cacheDir: cache, say }).work(stop.signal);
}
