import { statSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { isOid, type Oid } from '../../core/oid';
import type { StoreSize } from '../../core/storage';
import { SortedIds } from './sorted-ids';

interface StoredFile {
  path: string;
  bytes: number;
  /** Git renews this when a push brings an object that the file already holds. */
  writtenAt: number;
}

export interface LooseObject extends StoredFile {
  id: Oid;
}

export interface Pack extends StoredFile {
  /** Its path, less `.pack`. Its other files differ only in their endings. */
  stem: string;
  /** It holds garbage that is waiting out the grace. Merging it into a newer pack would start that wait again. */
  isHeld: boolean;
}

/** The store's files at one moment. While the upkeep lock is held, files only come and none go. */
export interface Inventory {
  loose: LooseObject[];
  packs: Pack[];
}

export async function takeInventory(objectsDir: string): Promise<Inventory> {
  return { loose: await listLoose(objectsDir), packs: await listPacks(objectsDir) };
}

export function sizeOf({ loose, packs }: Inventory): StoreSize {
  return { looseObjects: loose.length, packs: packs.length, bytes: bytesOf(loose) + bytesOf(packs) };
}

export function bytesOf(files: StoredFile[]): number {
  return files.reduce((sum, { bytes }) => sum + bytes, 0);
}

export function newestOf(files: StoredFile[]): number {
  return files.reduce((newest, { writtenAt }) => Math.max(newest, writtenAt), 0);
}

export function describeFile(path: string): StoredFile | undefined {
  const found = statSync(path, { throwIfNoEntry: false });
  return found && { path, bytes: found.size, writtenAt: found.mtimeMs };
}

async function listLoose(objectsDir: string): Promise<LooseObject[]> {
  const loose: LooseObject[] = [];
  for await (const some of looseByDirectory(objectsDir)) for (const object of some) loose.push(object);
  return loose;
}

export interface LooseSummary {
  objects: SortedIds;
  bytes: number;
  /** That of the newest. */
  writtenAt: number;
}

/** It takes a twentieth of the memory that a list would, and a busy server makes tens of thousands between two repacks. */
export async function summarizeLoose(objectsDir: string): Promise<LooseSummary> {
  const tables: Buffer[] = [];
  let [bytes, writtenAt] = [0, 0];
  for await (const some of looseByDirectory(objectsDir)) {
    tables.push(Buffer.from(some.map(({ id }) => id).join(''), 'hex'));
    bytes += bytesOf(some);
    writtenAt = Math.max(writtenAt, newestOf(some));
  }
  return { objects: new SortedIds(Buffer.concat(tables)), bytes, writtenAt };
}

/** In the order of their ids. */
async function* looseByDirectory(objectsDir: string): AsyncGenerator<LooseObject[]> {
  for (const prefix of (await readdir(objectsDir)).filter((name) => /^[0-9a-f]{2}$/.test(name)).sort()) {
    yield (await readdir(join(objectsDir, prefix))).sort().flatMap((rest) => {
      const file = isOid(prefix + rest) && describeFile(join(objectsDir, prefix, rest));
      return file ? { ...file, id: prefix + rest } : [];
    });
  }
}

/** Like git, it counts a pack only if both the pack and its index are there. */
export async function listPacks(objectsDir: string): Promise<Pack[]> {
  const names = new Set(await readdir(join(objectsDir, 'pack')));
  return [...names].flatMap((name) => {
    const base = /^(pack-.*)\.idx$/.exec(name)?.[1];
    if (base === undefined) return [];
    const stem = join(objectsDir, 'pack', base);
    const file = describeFile(`${stem}.pack`);
    return file ? [{ ...file, stem, isHeld: names.has(`${base}.keep`) }] : [];
  });
}
