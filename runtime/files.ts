import { randomUUID } from 'node:crypto';
import { closeSync, fsync, openSync, readFileSync } from 'node:fs';
import { link, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';

/** The directory that holds package.json, whether this runs from source or from dist/. */
export const PACKAGE_ROOT = join(__dirname, __filename.endsWith('.ts') ? '..' : '../..');

export function hasCode(error: unknown, ...codes: string[]): boolean {
  return codes.includes(String((error as NodeJS.ErrnoException | undefined)?.code));
}

export function isDiskFull(error: unknown): boolean {
  return hasCode(error, 'ENOSPC', 'EDQUOT');
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

const syncDescriptor = promisify(fsync);

/** Puts a file's bytes, or a directory's entries, on stable storage. */
export async function syncToDisk(path: string): Promise<void> {
  // Only the sync waits for the disk. Handing the rest to another thread would cost more than doing it.
  const fd = openSync(path, 'r');
  try {
    await syncDescriptor(fd);
  } finally {
    closeSync(fd);
  }
}

/** Writes a file that only its owner can read, whole or not at all. One that exists already is kept. */
export async function createOnce(path: string, content: string): Promise<void> {
  const draft = `${path}.${randomUUID()}`;
  try {
    await writeFile(draft, content, { mode: 0o600, flush: true });
    await link(draft, path);
    await syncToDisk(dirname(path));
  } catch (error) {
    if (!hasCode(error, 'EEXIST')) throw error;
  } finally {
    await rm(draft, { force: true });
  }
}

export const { version: VERSION } = JSON.parse(readFileSync(join(PACKAGE_ROOT, 'package.json'), 'utf8')) as {
  version: string;
};
