import { spawn, type ChildProcessWithoutNullStreams } from 'node:child_process';
import { once } from 'node:events';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { UserError } from '../core/user-error';

export interface GitOptions {
  /** The repository. */
  gitDir?: string;
  config?: Record<string, string>;
  env?: Record<string, string>;
  signal?: AbortSignal;
}

export interface GitResult {
  exitCode: number;
  stdout: Buffer;
  /** Its last few kilobytes. */
  stderr: string;
}

export class GitError extends Error {
  constructor(
    command: string,
    readonly result: Omit<GitResult, 'stdout'>,
  ) {
    super(`git ${command} exited with ${result.exitCode}: ${result.stderr.trim()}`);
  }
}

const KEPT_STDERR_CHARACTERS = 4096;
const PINNED_CONFIG = {
  'gc.auto': '0',
  'maintenance.auto': 'false',
  'core.hooksPath': '/dev/null',
  // These keep git's memory flat, however large a file or a pack is.
  'core.bigFileThreshold': '16m',
  'core.packedGitWindowSize': '16m',
  'core.packedGitLimit': '64m',
  'core.deltaBaseCacheLimit': '32m',
};

/** Nothing of the server's environment or the machine's Git settings reaches git. */
export function gitEnvironment({ gitDir, config, env }: GitOptions): Record<string, string> {
  const pairs = Object.entries({ ...PINNED_CONFIG, ...config });
  const numbered = pairs.flatMap(([key, value], index): [string, string][] => [
    [`GIT_CONFIG_KEY_${index}`, key],
    [`GIT_CONFIG_VALUE_${index}`, value],
  ]);
  return {
    PATH: process.env.PATH ?? '',
    LC_ALL: 'C',
    GIT_CONFIG_NOSYSTEM: '1',
    GIT_CONFIG_GLOBAL: '/dev/null',
    GIT_ATTR_NOSYSTEM: '1',
    GIT_NO_REPLACE_OBJECTS: '1',
    GIT_LITERAL_PATHSPECS: '1',
    GIT_TERMINAL_PROMPT: '0',
    GIT_CONFIG_COUNT: String(pairs.length),
    ...Object.fromEntries(numbered),
    ...(gitDir === undefined ? {} : { GIT_DIR: gitDir }),
    ...env,
  };
}

export interface Started {
  child: ChildProcessWithoutNullStreams;
  /** Never rejects: a program that was killed or could not start gives -1. */
  exited: Promise<Omit<GitResult, 'stdout'>>;
}

/** Children get a process group of their own, so that Ctrl-C lets the server finish its work with them. */
export function startProgram(program: string, args: string[], options: GitOptions): Started {
  const child = spawn(program, args, { env: gitEnvironment(options), signal: options.signal, detached: true });
  let stderr = '';
  child.stderr
    .setEncoding('utf8')
    .on('data', (text: string) => (stderr = (stderr + text).slice(-KEPT_STDERR_CHARACTERS)));
  // A program that stops reading has failed, and its exit says why.
  child.stdin.on('error', () => undefined);
  const exited = once(child, 'close').then(
    ([code]) => ({ exitCode: (code as number | null) ?? -1, stderr }),
    (error: Error) => ({ exitCode: -1, stderr: error.message }),
  );
  return { child, exited };
}

export function startGit(args: string[], options: GitOptions): Started {
  return startProgram('git', args, options);
}

export type GitInput = Buffer | string | AsyncIterable<Buffer>;

/** Runs git to its end, whatever its exit code. An error from the input stream is thrown after git has gone. */
export async function tryGit(args: string[], options: GitOptions, input: GitInput = ''): Promise<GitResult> {
  const { child, exited } = startGit(args, options);
  let inputError: Error | undefined;
  async function* watched(): AsyncGenerator<Buffer | string> {
    try {
      yield* typeof input === 'string' || Buffer.isBuffer(input) ? [input] : input;
    } catch (error) {
      inputError = error as Error;
    }
  }
  const [stdout] = await Promise.all([buffer(child.stdout), pipeline(watched, child.stdin).catch(() => undefined)]);
  const result = { ...(await exited), stdout };
  if (inputError) throw inputError;
  return result;
}

export async function runGit(args: string[], options: GitOptions, input?: GitInput): Promise<Buffer> {
  const result = await tryGit(args, options, input);
  if (result.exitCode !== 0) throw new GitError(args[0] ?? '', result);
  return result.stdout;
}

export async function requireGit(): Promise<string> {
  const { stdout } = await tryGit(['version'], {});
  const [version = '', major, minor] = /(\d+)\.(\d+)\S*/.exec(stdout.toString()) ?? [];
  if (Number(major) * 1000 + Number(minor) >= 2039) return version;
  const found = version ? `git ${version}` : 'no git';
  throw new UserError(`Trunkline needs git 2.39 or later, and PATH has ${found}. Install it: apt-get install git`);
}
