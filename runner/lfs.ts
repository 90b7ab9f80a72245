import { createHash, randomUUID } from 'node:crypto';
import { constants, createWriteStream, existsSync } from 'node:fs';
import { chmod, copyFile, lstat, readFile, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { LONGEST_POINTER_BYTES, parsePointer } from '../core/lfs';
import { printable, type ByteString } from '../core/text';

/** The server that a runner fetches from. */
export interface Origin {
  url: string;
  token?: string;
}

/** For `git grep`: a file without such a line is no pointer. */
export const POINTER_LINE = '^oid sha256:[0-9a-f]{64}';
const DOWNLOADS_AT_ONCE = 4;

function blobIdOf(content: ByteString): string {
  return createHash('sha1').update(`blob ${content.length}\0${content}`, 'latin1').digest('hex');
}

/** Gives false if the server does not have the object. */
async function download({ url, token }: Origin, oid: string, file: string, signal: AbortSignal): Promise<boolean> {
  const headers = token ? { Authorization: `Bearer ${token}` } : undefined;
  const response = await fetch(`${url}/info/lfs/objects/${oid}`, { headers, signal });
  if (!response.ok || !response.body) {
    await response.body?.cancel();
    if (response.status === 404) return false;
    throw new Error(`The server answered ${response.status} for LFS object ${oid}.`);
  }
  const [draft, hash] = [`${file}.${randomUUID()}`, createHash('sha256')];
  try {
    const body = Readable.fromWeb(response.body).on('data', (chunk: Buffer) => hash.update(chunk));
    await pipeline(body, createWriteStream(draft));
    if (hash.digest('hex') !== oid) throw new Error(`LFS object ${oid} arrived damaged.`);
    await rename(draft, file);
    return true;
  } finally {
    await rm(draft, { force: true });
  }
}

/**
 * Replaces each of these files that is an LFS pointer with its content. Pointers are known by their text, since the
 * `.gitattributes` that names them may lie above the footprint. `origin.url` is a directory's, and `blobs` are the
 * ids of the committed files.
 */
export async function fillLfsFiles(
  origin: Origin,
  { checkout, names, blobs, cache }: { checkout: string; names: ByteString[]; blobs: Set<string>; cache: string },
  signal: AbortSignal,
): Promise<{ filled: ByteString[]; missing: string[] }> {
  const filled: ByteString[] = [];
  const missing: string[] = [];
  async function fill(name: ByteString): Promise<void> {
    const file = Buffer.concat([Buffer.from(`${checkout}/`), Buffer.from(name, 'latin1')]);
    const found = await lstat(file);
    if (!found.isFile() || found.size > LONGEST_POINTER_BYTES) return;
    const text = await readFile(file, 'latin1');
    const oid = parsePointer(text)?.oid;
    // The server judges who may commit a pointer. It has not judged one that only a checkout's conversions have made.
    if (oid === undefined || ![text, text.replaceAll('\r', '')].some((one) => blobs.has(blobIdOf(one)))) return;
    const cached = join(cache, oid);
    if (!existsSync(cached) && !(await download(origin, oid, cached, signal)))
      return void missing.push(printable(name));
    await copyFile(cached, file, constants.COPYFILE_FICLONE);
    await chmod(file, found.mode);
    filled.push(name);
  }
  const rest = names.values();
  async function fillRest(): Promise<void> {
    for (const name of rest) await fill(name);
  }
  // After a failure the caller removes the checkout, so nothing may still be writing to it.
  const results = await Promise.allSettled(Array.from({ length: DOWNLOADS_AT_ONCE }, fillRest));
  for (const result of results) if (result.status === 'rejected') throw result.reason;
  return { filled, missing };
}
