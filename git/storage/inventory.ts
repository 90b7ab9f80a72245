import { statSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { isOid, type Oid } from '../../core/oid';
import type { StoreSize } from '../../core/storage';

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

export async function listLoose(objectsDir: string): Promise<LooseObject[]> {
  const loose: LooseObject[] = [];
  for (const prefix of (await readdir(objectsDir)).filter((name) => /^[0-9a-f]{2}$/.test(name))) {
    for (const rest of await readdir(join(objectsDir, prefix))) {
      const file = isOid(prefix + rest) && describeFile(join(objectsDir, prefix, rest));
      if (file) loose.push({ ...file, id: prefix + rest });
    }
  }
  return loose;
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
