import { randomUUID } from 'node:crypto';
import { close, fsync, open, readFileSync } from 'node:fs';
import { link, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';

/** The directory that holds package.json, whether this runs from source or from dist/. */
export const PACKAGE_ROOT = join(__dirname, __filename.endsWith('.ts') ? '..' : '../..');

export function hasCode(error: unknown, ...codes: string[]): boolean {
  return codes.includes(String((error as NodeJS.ErrnoException | undefined)?.code));
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Puts a file's bytes, or a directory's entries, on stable storage. */
export async function syncToDisk(path: string): Promise<void> {
  const fd = await promisify(open)(path, 'r');
  try {
    await promisify(fsync)(fd);
  } finally {
    close(fd);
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
