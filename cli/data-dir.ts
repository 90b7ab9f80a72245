import { existsSync, readFileSync } from 'node:fs';
import { mkdir, realpath } from 'node:fs/promises';
import { join } from 'node:path';
import { newSecret } from '../core/ids';
import { UserError } from '../core/user-error';
import { createOnce } from '../runtime/files';

export const DEFAULT_DATA_DIR = '.trunkline';

export const adminTokenFile = (dataDir: string): string => join(dataDir, 'admin-token');
/** Where the server last listened, for client commands on the same machine. */
export const urlFile = (dataDir: string): string => join(dataDir, 'url');

export function readIfThere(file: string): string | undefined {
  return existsSync(file) ? readFileSync(file, 'utf8').trim() : undefined;
}

/** Made at the first start. Deleting the file replaces the token at the next. */
export async function ensureAdminToken(dataDir: string): Promise<string> {
  const file = adminTokenFile(dataDir);
  if (!existsSync(file)) await createOnce(file, `${newSecret()}\n`);
  return readFileSync(file, 'utf8').trim();
}

/** Returns the real path, so that every spelling of one directory recognises the same processes. */
export async function makeDataDir(dataDir: string): Promise<string> {
  try {
    await mkdir(dataDir, { recursive: true });
    return await realpath(dataDir);
  } catch (error) {
    throw new UserError(`Cannot use ${dataDir} as the data directory: ${(error as Error).message}`);
  }
}
