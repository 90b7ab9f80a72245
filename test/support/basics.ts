import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync, mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

export const MAIN_JS = join(__dirname, '../../dist/cli/main.js');

/** A new directory, removed when the whole run ends. */
export function scratch(name = 'scratch') {
  const directory = mkdtempSync(join(process.env.TEST_DIR, `${name}-`));
  chmodSync(directory, 0o711);
  return directory;
}

let noises = 0;

/** Bytes that do not compress. They differ from call to call, and are the same in every run. */
export function noise(bytes: number) {
  return createHash('shake256', { outputLength: bytes }).update(`${noises++}`).digest();
}

/** Node would parse the extra certificates at every start, and no test leaves loopback. */
const KEPT_FROM_TESTS = /^(GIT_|TRUNKLINE_|TEMPORAL_|DATABASE_URL$|NODE_EXTRA_CA_CERTS$)/;

/** Neither the developer's Git settings nor their Trunkline settings reach a test. */
export const CLEAN_ENV = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !KEPT_FROM_TESTS.test(name))),
  LC_ALL: 'C',
  NO_PROXY: '127.0.0.1',
  GIT_CONFIG_NOSYSTEM: '1',
  GIT_CONFIG_GLOBAL: '/dev/null',
  GIT_TERMINAL_PROMPT: '0',
  GIT_AUTHOR_NAME: 'Test Author',
  GIT_AUTHOR_EMAIL: 'author@example.com',
  GIT_COMMITTER_NAME: 'Test Committer',
  GIT_COMMITTER_EMAIL: 'committer@example.com',
};

export interface RunOptions {
  cwd?: string;
  env?: Record<string, string>;
  input?: string | Buffer;
}

/** Runs a program to its end, whatever its exit code. */
export async function run(program: string, args: string[], { cwd, env, input }: RunOptions = {}) {
  const child = spawn(program, args, { cwd, env: { ...CLEAN_ENV, ...env } });
  child.stdin.on('error', () => {}).end(input);
  const [bytes, errors, [code]] = await Promise.all([buffer(child.stdout), buffer(child.stderr), once(child, 'close')]);
  return { code, ok: code === 0, bytes, stdout: bytes.toString(), stderr: errors.toString() };
}

/** Waits until `look` gives something truthy, and gives that. An exception counts as not yet. */
export async function until<T>(look: () => T | Promise<T>, timeoutMs = 60_000): Promise<T> {
  const giveUpAt = Date.now() + timeoutMs;
  for (let cause; ; await sleep(25)) {
    try {
      const found = await look();
      if (found) return found;
    } catch (error) {
      cause = error;
    }
    if (Date.now() > giveUpAt) throw new Error(`never came true: ${look}`, { cause });
  }
}
