import { spawnSync } from 'node:child_process';
import { closeSync, constants, ftruncateSync, openSync, readFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { UserError } from '../../core/user-error';
import { makeDataDir } from '../data-dir';

/** From macOS's fcntl.h; Node does not export it. */
const O_EXLOCK = 0x20;

/** The kernel holds the lock for as long as the file is open, so no death of this process can leave it behind. */
export async function lockDataDir(dataDir: string): Promise<{ release(): Promise<void> }> {
  const file = join(await makeDataDir(dataDir), 'serve.lock');
  let fd = openLocked(file);
  if (fd === undefined) {
    const holder = readFileSync(file, 'utf8').trim() || 'unknown';
    throw new UserError(
      `Another trunkline (pid ${holder}) is already using ${dataDir}. Stop it, or choose another directory with --data.`,
    );
  }
  ftruncateSync(fd);
  writeSync(fd, `${process.pid}\n`);
  return {
    release: () => {
      if (fd !== undefined) closeSync(fd);
      fd = undefined;
      return Promise.resolve();
    },
  };
}

/** Gives the open file, or undefined if another process holds its lock. */
export function openLocked(file: string): number | undefined {
  const locksOnOpen = process.platform === 'darwin';
  let fd: number;
  try {
    fd = openSync(file, constants.O_RDWR | constants.O_CREAT | (locksOnOpen ? O_EXLOCK | constants.O_NONBLOCK : 0));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EAGAIN') return undefined;
    throw new UserError(`Cannot write to the data directory: ${(error as Error).message}`);
  }
  if (locksOnOpen) return fd;

  // Node has no flock(2). The lock belongs to the open file that we share with flock(1), and so outlives that program.
  const { status, error, stderr } = spawnSync('flock', ['-n', '3'], { stdio: ['ignore', 'ignore', 'pipe', fd] });
  if (status === 0) return fd;
  closeSync(fd);
  if (status === 1 && stderr.length === 0) return undefined;
  throw new UserError(`Cannot lock ${file} with flock (from util-linux): ${error?.message ?? stderr.toString()}`);
}
