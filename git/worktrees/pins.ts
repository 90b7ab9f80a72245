import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, constants, existsSync, fstatSync, openSync, readFileSync, readlinkSync, statSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import { hasCode } from '../../runtime/files';

/** A directory that is held open. */
export interface Pin {
  /** Where it was when it was opened, with no symlinks. */
  path: string;
  /** Leads to this very directory, whatever happens to `path`. */
  via: string;
  fd: number;
  device: string;
  inode: string;
}

/** The directories of one checkout. In a main checkout the git dir is the common dir. */
export interface Checkout {
  workTree: Pin;
  gitDir: Pin;
  commonDir: Pin;
}

const ABSENT = ['ENOENT', 'ENOTDIR', 'ELOOP', 'ENAMETOOLONG'];
const LONGEST_NOTE_BYTES = 8192;

/** One of the one-line files that git keeps, such as `.git` or `locked`. Undefined unless it is a small, plain file. */
export function readNote(path: string): string | undefined {
  const stats = existsSync(path) ? statSync(path) : undefined;
  return stats?.isFile() && stats.size <= LONGEST_NOTE_BYTES ? readFileSync(path, 'utf8').trimEnd() : undefined;
}

/** Holds directories open until `withPins` ends. */
export class Pins {
  readonly fds: number[] = [];

  /** Undefined if there is no such directory. */
  open(path: string): Pin | undefined {
    try {
      const fd = openSync(path, constants.O_RDONLY | constants.O_DIRECTORY);
      this.fds.push(fd);
      const via = `/proc/${process.pid}/fd/${fd}`;
      const { dev, ino } = fstatSync(fd, { bigint: true });
      return { path: readlinkSync(via), via, fd, device: String(dev), inode: String(ino) };
    } catch (error) {
      if (hasCode(error, ...ABSENT)) return undefined;
      throw error;
    }
  }

  /** Undefined unless `workTree` is the top of a checkout. Unlike git, this never looks in the directories above. */
  checkoutAt(workTree: Pin): Checkout | undefined {
    const pointer = /^gitdir: (.+)$/s.exec(readNote(`${workTree.via}/.git`) ?? '')?.[1];
    const gitDir = this.follow(workTree, pointer ?? '.git');
    if (!gitDir || !readNote(`${gitDir.via}/HEAD`)) return undefined;
    const commonDir = this.follow(gitDir, readNote(`${gitDir.via}/commondir`) ?? '.');
    return commonDir && { workTree, gitDir, commonDir };
  }

  private follow(from: Pin, pointer: string): Pin | undefined {
    return this.open(isAbsolute(pointer) ? pointer : `${from.via}/${pointer}`);
  }
}

export async function withPins<T>(work: (pins: Pins) => Promise<T>): Promise<T> {
  const pins = new Pins();
  try {
    return await work(pins);
  } finally {
    for (const fd of pins.fds) closeSync(fd);
  }
}

export function isSame(one: Pin, other: Pin): boolean {
  return one.device === other.device && one.inode === other.inode;
}

/**
 * For correctness: waits until the last holder, and every git that it started, has gone. The lock lasts as long as the
 * pin. It is then made a shared one, which this holder's own git processes join and which still keeps the next one out.
 */
export async function lockFamily(commonDir: Pin, signal: AbortSignal): Promise<void> {
  const child = spawn('sh', ['-c', 'flock --exclusive 3 && exec flock --shared 3'], {
    stdio: ['ignore', 'ignore', 'ignore', commonDir.fd],
    signal,
  });
  const [exitCode] = (await once(child, 'exit')) as [number | null];
  if (exitCode !== 0) throw new Error(`cannot lock ${commonDir.path}: flock, from util-linux, exited with ${exitCode}`);
}
