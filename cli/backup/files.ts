import { createHash } from 'node:crypto';
import { createReadStream, createWriteStream, existsSync } from 'node:fs';
import { mkdir, readdir, rm, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { syncToDisk } from '../../runtime/files';

const FILES_AT_ONCE = 8;

export interface Copy {
  from: string;
  to: string;
}

/** Copies each file to stable storage, with its directory entry. Gives their SHA-256 sums, in order. */
export async function copyFiles(copies: Copy[], onBytes: (total: number) => void): Promise<string[]> {
  const directories = new Set(copies.map(({ to }) => dirname(to)));
  for (const directory of directories) await mkdir(directory, { recursive: true });
  const sums: string[] = [];
  let total = 0;
  // A generator ends for all its readers when one of them throws.
  const queue = (function* (): Generator<[number, Copy]> {
    yield* copies.entries();
  })();
  const copier = async (): Promise<void> => {
    for (const [index, copy] of queue) sums[index] = await copyFile(copy, (bytes) => onBytes((total += bytes)));
  };
  for (const result of await Promise.allSettled(Array.from({ length: FILES_AT_ONCE }, copier))) {
    if (result.status === 'rejected') throw result.reason;
  }
  for (const directory of new Set([...directories].flatMap((path) => [path, dirname(path)])))
    await syncToDisk(directory);
  return sums;
}

async function copyFile({ from, to }: Copy, onBytes: (bytes: number) => void): Promise<string> {
  const hash = createHash('sha256');
  async function* hashed(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    for await (const chunk of chunks) {
      hash.update(chunk);
      onBytes(chunk.length);
      yield chunk;
    }
  }
  const { mode } = await stat(from);
  await pipeline(createReadStream(from), hashed, createWriteStream(to, { mode: mode & 0o777, flush: true }));
  return hash.digest('hex');
}

export async function sumOfFile(path: string): Promise<string> {
  const hash = createHash('sha256');
  await pipeline(createReadStream(path), hash);
  return hash.digest('hex');
}

/** What a directory holds, if it exists. The top of a new file system counts as empty. */
export async function contentsOf(directory: string): Promise<string[]> {
  return existsSync(directory) ? (await readdir(directory)).filter((name) => name !== 'lost+found') : [];
}

/** Only for a directory that this process found empty and has had to itself since. */
export async function emptyAgain(directory: string): Promise<void> {
  for (const name of await contentsOf(directory)) await rm(join(directory, name), { recursive: true, force: true });
}
