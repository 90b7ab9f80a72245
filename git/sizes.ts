import { closeSync, openSync, readSync } from 'node:fs';
import { constants, inflateSync } from 'node:zlib';
import { overLimit, type Refusal } from '../core/refusal';
import type { Limits } from '../runtime/settings';
import type { GitOptions } from './process';
import { gitLines, type Lines } from './storage/stream';

/** Enough of a loose object to inflate its header, whatever Huffman table comes first. */
const LOOSE_START_BYTES = 512;

/** Makes git refuse an oversized object as soon as it reads its size, before inflating it. */
export function sizeGuard(limits: Limits): Required<Pick<GitOptions, 'config' | 'env'>> {
  const room = limits.objectBytes + 1;
  return { config: { 'core.bigFileThreshold': String(2 ** 40) }, env: { GIT_ALLOC_LIMIT: String(room) } };
}

/** "<type> <size>", read without starting git. */
export function sizeOfLoose(file: string): string {
  const fd = openSync(file, 'r');
  try {
    const start = Buffer.alloc(LOOSE_START_BYTES);
    const inflated = inflateSync(start.subarray(0, readSync(fd, start)), { finishFlush: constants.Z_SYNC_FLUSH });
    return inflated.toString('latin1', 0, inflated.indexOf(0));
  } finally {
    closeSync(fd);
  }
}

/** A line of "<type> <size>" for each object in a directory. */
export function sizesIn(gitDir: string, objectsDir: string): AsyncIterable<string> {
  const format = '--batch-check=%(objecttype) %(objectsize)';
  const listing = ['cat-file', '--batch-all-objects', '--unordered', '--buffer', format];
  return gitLines(listing, { gitDir, env: { GIT_OBJECT_DIRECTORY: objectsDir } }, []);
}

/** The server reads commits, tags and trees whole, so they have tighter limits than files do. */
export async function judgeSizes(sizes: Lines, limits: Limits): Promise<Refusal | undefined> {
  const { objectBytes, treeBytes, commitBytes } = limits;
  for await (const line of sizes) {
    const [type, digits] = line.split(' ');
    const size = Number(digits);
    if (size > objectBytes) return objectTooLarge(limits);
    if (type === 'tree' && size > treeBytes) {
      const hint = 'Spread its entries over subdirectories.';
      return overLimit('OBJECT_TOO_LARGE', "A directory's listing has too many bytes", 'treeBytes', treeBytes, hint);
    }
    if ((type === 'commit' || type === 'tag') && size > commitBytes) {
      const hint = 'Shorten its message: git commit --amend';
      return overLimit('OBJECT_TOO_LARGE', `A ${type} has too many bytes`, 'commitBytes', commitBytes, hint);
    }
  }
  return undefined;
}

export function objectTooLarge({ objectBytes }: Limits): Refusal {
  const hint = 'Keep large files in Git LFS: git lfs migrate import';
  return overLimit('OBJECT_TOO_LARGE', 'An object has too many bytes', 'objectBytes', objectBytes, hint);
}
