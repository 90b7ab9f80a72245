import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { throwIfEnding } from './cleanup';

/** Neither the user's Git settings, nor their Trunkline settings, nor a proxy reach a run. */
export const CLEAN_ENV: NodeJS.ProcessEnv = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^(GIT_|TRUNKLINE_|TEMPORAL_|DATABASE_URL$)/.test(name)),
  ),
  LC_ALL: 'C',
  NO_PROXY: '127.0.0.1',
  no_proxy: '127.0.0.1',
  GIT_CONFIG_NOSYSTEM: '1',
  GIT_CONFIG_GLOBAL: '/dev/null',
  GIT_TERMINAL_PROMPT: '0',
};

export interface RunOptions {
  cwd?: string;
  env?: NodeJS.ProcessEnv;
  uid?: number;
  gid?: number;
  input?: Iterable<string | Buffer>;
}

export interface Ran {
  ok: boolean;
  stdout: string;
  stderr: string;
}

/** Runs a program to its end, whatever its exit code. */
export async function tryRun(
  program: string,
  args: string[],
  { env, input, ...options }: RunOptions = {},
): Promise<Ran> {
  throwIfEnding();
  const child = spawn(program, args, { ...options, env: { ...CLEAN_ENV, ...env } });
  // A program that stops reading has failed, and its exit says why.
  if (input) pipeline(input, child.stdin).catch(() => undefined);
  else child.stdin.destroy();
  const [stdout, stderr] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')]);
  return { ok: child.exitCode === 0, stdout, stderr };
}

/** Gives what the program printed, and throws if it failed. */
export async function run(program: string, args: string[], options?: RunOptions): Promise<string> {
  const { ok, stdout, stderr } = await tryRun(program, args, options);
  if (!ok) throw new Error(`${program} ${args[0]} failed: ${stderr}`);
  return stdout.trimEnd();
}

/** Waits until `look` gives something truthy, and gives that. An exception counts as not yet. */
export async function until<T>(what: string, look: () => T | Promise<T>, timeoutMs = 120_000): Promise<NonNullable<T>> {
  const giveUpAt = Date.now() + timeoutMs;
  for (let cause: unknown; ; await sleep(25)) {
    throwIfEnding();
    try {
      const found = await look();
      if (found) return found;
    } catch (error) {
      cause = error;
    }
    if (Date.now() > giveUpAt) throw new Error(`Gave up waiting until ${what}`, { cause });
  }
}
