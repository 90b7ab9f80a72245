import { mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { findOnPath } from '../../cli/embedded/programs';
import { runCommand, type Command } from '../../runner/command';
import { bubblewrap, type BubblewrapOptions, type Sandbox, type Workspace } from '../../runner/sandbox';
import { scratch } from '../support';

export function confined(options: Partial<BubblewrapOptions> = {}) {
  return bubblewrap({ program: findOnPath('bwrap')[0], exposed: [], hidden: [], ...options });
}

export function workspace() {
  const root = scratch('run');
  const [checkout, home, tmp] = ['checkout', 'home', 'tmp'].map((name) => join(root, name));
  for (const directory of [checkout, home, tmp]) mkdirSync(directory);
  return { root, checkout, home, tmp };
}

/** Runs a shell command as a check's would be, and gives its ending with its `output`. */
export async function runIn(
  sandbox: Sandbox,
  text: string,
  { network = false, where = workspace(), ...rest }: Partial<Command> & { network?: boolean; where?: Workspace } = {},
) {
  let output = '';
  const ending = await runCommand(await sandbox(where, network), {
    text,
    checkout: where.checkout,
    path: '/',
    timeoutSeconds: 100,
    signal: new AbortController().signal,
    onBegin: () => {},
    onOutput: (more) => (output += more),
    ...rest,
  });
  return { ...ending, output };
}

let sleeps = 0;

/** A command that runs for ten minutes, and a way to count the processes that run it. */
export function sleeper() {
  const seconds = `600.${process.pid}0${sleeps++}`;
  const isIt = (pid: string) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, 'utf8') === `sleep\0${seconds}\0`;
    } catch {
      return false;
    }
  };
  return { command: `sleep ${seconds}`, count: () => readdirSync('/proc').filter(isIt).length };
}
