import { closeSync, openSync, readSync } from 'node:fs';
import { constants, inflateSync } from 'node:zlib';
import { overLimit, type Refusal } from '../core/refusal';
import type { Limits } from '../runtime/settings';
import { runGit, type GitOptions } from './process';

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
export async function sizesIn(gitDir: string, objectsDir: string): Promise<string> {
  const listing = ['cat-file', '--batch-all-objects', '--unordered', '--batch-check=%(objecttype) %(objectsize)'];
  return (await runGit(listing, { gitDir, env: { GIT_OBJECT_DIRECTORY: objectsDir } })).toString('latin1');
}

/** The server reads commits, tags and trees whole, so they have tighter limits than files do. */
export function judgeSizes(sizes: string, limits: Limits): Refusal | undefined {
  const { objectBytes, treeBytes, commitBytes } = limits;
  for (const [, type, digits] of sizes.matchAll(/(\w+) (\d+)/g)) {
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
