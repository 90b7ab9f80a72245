import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { RepoPath } from '../../../core/paths';
import { UserError } from '../../../core/user-error';
import { gitUrl, userGit } from '../../client/git';
import type { Location } from '../../client/locate';

export interface Checkout {
  directory: RepoPath;
  commit: string;
  /** What will be attested: that commit, or its tree. */
  subject: string;
}

/** Whether a command succeeds in a scratch checkout. It is the proposer's code, so it is given no token. */
export async function passesIn(
  server: Location,
  { directory, commit, subject }: Checkout,
  [program = '', ...args]: string[],
): Promise<boolean> {
  const cwd = await mkdtemp(join(tmpdir(), 'trunkline-attest-'));
  try {
    const options = { cwd, server };
    await userGit(['init', '--quiet'], options);
    await userGit(['remote', 'add', 'origin', gitUrl(server, directory)], options);
    await userGit(['fetch', '--quiet', '--depth=1', 'origin', commit], options);
    await userGit(['checkout', '--quiet', '--detach', commit], options);
    if (![commit, await userGit(['rev-parse', 'HEAD^{tree}'], options)].includes(subject)) {
      throw new UserError('The candidate changed. Run this again.');
    }
    const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('TRUNKLINE_')));
    const child = spawn(program, args, { cwd, env, stdio: ['ignore', process.stderr, process.stderr] });
    const [exitCode, signal] = (await once(child, 'exit').catch((error: Error) => {
      throw new UserError(`Cannot run ${program}: ${error.message}. Nothing was attested.`);
    })) as [number | null, string | null];
    if (signal) throw new UserError(`${program} was ended by ${signal}. Nothing was attested.`);
    return exitCode === 0;
  } finally {
    await rm(cwd, { recursive: true, force: true });
  }
}
