import { chown, lstat, mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { UserError } from '../../core/user-error';
import type { Account } from './postgres-account';

/** With no TCP, the port only names the socket. */
export const PORT = 5432;
export const SOCKET_NAME = `.s.PGSQL.${PORT}`;
/** macOS's limit; Linux allows 107. */
const MAX_SOCKET_PATH_BYTES = 103;

/** The cluster's own directory, unless its path is too long or would be read as a list. */
export function socketDirFor(clusterDir: string, clusterName: string): string {
  const fits = Buffer.byteLength(join(clusterDir, SOCKET_NAME)) <= MAX_SOCKET_PATH_BYTES;
  return fits && !clusterDir.includes(',') ? clusterDir : join('/tmp', clusterName);
}

/** Anyone can make a name in /tmp, so a directory that is already there must prove to be ours and private. */
export async function ensurePrivateDir(directory: string, { owner }: Account): Promise<void> {
  await mkdir(directory, { recursive: true, mode: 0o700 });
  const found = await lstat(directory);
  const ours = found.uid === process.getuid?.() || found.uid === owner?.uid;
  if (!found.isDirectory() || !ours || (found.mode & 0o077) !== 0) {
    throw new UserError(`${directory} is for PostgreSQL's socket, but is not private to this user. Remove it.`);
  }
  if (owner) await chown(directory, owner.uid, owner.gid);
}
