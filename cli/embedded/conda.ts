import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, rm, symlink } from 'node:fs/promises';
import { homedir } from 'node:os';
import { basename, join, resolve } from 'node:path';
import type { Logger } from 'pino';
import { UserError } from '../../core/user-error';
import { complaint, findOnPath, run } from './programs';

const INSTALL_TIMEOUT_MS = 15 * 60_000;

export function cacheDir(): string {
  return resolve(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'trunkline');
}

/** Where the programs of a package such as `postgresql` or `postgresql=15` are, once it is installed. */
export function cachedBinDir(spec: string): string {
  return join(cacheDir(), spec.replace('=', '-'), 'bin');
}

/**
 * Returns false if the machine has no installer. A conda prefix cannot be moved, so each attempt fills one of its
 * own and a symbolic link publishes it: an interrupted attempt is never seen, and of two at once the first wins.
 */
export async function installFromCondaForge(spec: string, log: Logger): Promise<boolean> {
  const [installer] = ['micromamba', 'mamba', 'conda'].flatMap(findOnPath);
  if (installer === undefined) return false;

  const link = resolve(cachedBinDir(spec), '..');
  const prefix = `${link}.${randomBytes(4).toString('hex')}`;
  log.info(`Installing ${spec} from conda-forge into ${cacheDir()} with ${basename(installer)}; this happens once`);
  try {
    await mkdir(cacheDir(), { recursive: true });
    const args = ['create', '--yes', '--quiet', '--prefix', prefix, '--override-channels', '-c', 'conda-forge', spec];
    await run(installer, args, { timeout: INSTALL_TIMEOUT_MS, maxBuffer: Infinity });
    // A link whose prefix was deleted by hand would stand in the way for ever.
    if (!existsSync(cachedBinDir(spec))) await rm(link, { force: true });
    await symlink(basename(prefix), link);
  } catch (error) {
    if (existsSync(prefix)) await rm(prefix, { recursive: true });
    if (!existsSync(cachedBinDir(spec))) {
      throw new UserError(`Could not install ${spec} from conda-forge with ${installer}:\n${complaint(error)}`);
    }
  }
  return true;
}
