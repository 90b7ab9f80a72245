import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { newSecret } from '../core/ids';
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
