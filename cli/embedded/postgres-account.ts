import { statSync } from 'node:fs';
import { join } from 'node:path';
import { UserError } from '../../core/user-error';
import type { Command } from './child';
import { run, serviceEnvironment } from './programs';

/** Who runs PostgreSQL, which refuses uid 0. */
export interface Account {
  /** Who must own its files, if not this process's user. */
  owner?: { uid: number; gid: number };
  command(program: string, args: string[]): Command;
}

export async function chooseAccount(dataDir: string, binDir: string): Promise<Account> {
  const env = serviceEnvironment();
  const direct = (program: string, args: string[]): Command => ({ file: join(binDir, program), args, env });
  if (process.getuid?.() !== 0) return { command: direct };

  const cluster = statSync(join(dataDir, 'postgres'), { throwIfNoEntry: false });
  const keptOwner = cluster && cluster.uid !== 0 ? { uid: cluster.uid, gid: cluster.gid } : undefined;
  const reachTest = ['-c', 'test -x "$0" && test -x "$1"', dataDir, join(binDir, 'postgres')];

  // In a user namespace root goes by another uid and keeps its own files. initdb needs that uid to have a name.
  const unshare = ['--user', '--map-user=nobody', '--map-group=1000'];
  if (!keptOwner && (await succeeds(run('unshare', [...unshare, '/bin/sh', ...reachTest])))) {
    return {
      command: (program, args) => ({ file: 'unshare', args: [...unshare, join(binDir, program), ...args], env }),
    };
  }

  const owner = keptOwner ?? (await lookUp('postgres')) ?? (await lookUp('nobody'));
  if (owner && (await succeeds(run('/bin/sh', reachTest, { ...owner, cwd: '/' })))) {
    return { owner, command: (program, args) => ({ ...direct(program, args), ...owner }) };
  }
  throw new UserError(
    `PostgreSQL refuses to run as root, and no unprivileged account can reach both ${dataDir} and ${binDir}. ` +
      'Run trunkline as an ordinary user, let others enter those directories and their parents (chmod o+x), ' +
      'or set DATABASE_URL to a running server.',
  );
}

async function lookUp(user: string): Promise<Account['owner']> {
  const id = async (flag: string): Promise<number> => Number((await run('id', [flag, user])).stdout);
  try {
    return { uid: await id('-u'), gid: await id('-g') };
  } catch {
    return undefined;
  }
}

function succeeds(attempt: Promise<unknown>): Promise<boolean> {
  return attempt.then(
    () => true,
    () => false,
  );
}
