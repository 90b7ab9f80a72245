import { mkdirSync, renameSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { hasCode, syncToDisk } from '../runtime/files';
import { Turns } from '../runtime/turns';

/** A finished file, and its name inside the object directory: `ab/cdef…` or `pack/pack-….idx`. */
export interface Arrival {
  from: string;
  name: string;
}

const openFiles = new Turns({ name: 'syncs', atOnce: 64 });

/**
 * Moves files into the object directory, in order. Bytes reach the disk before a name does, and names before this
 * returns, so a power cut leaves no half object and no ref to a lost one. Git alone never syncs a directory.
 */
export async function install(objectsDir: string, arrivals: Arrival[]): Promise<void> {
  await Promise.all(arrivals.map(({ from }) => openFiles.run(() => syncToDisk(from))));
  const changed = new Set<string>();
  for (const { from, name } of arrivals) {
    const target = join(objectsDir, name);
    try {
      renameSync(from, target);
    } catch (error) {
      if (!hasCode(error, 'ENOENT')) throw error;
      mkdirSync(dirname(target), { recursive: true });
      renameSync(from, target);
      changed.add(objectsDir);
    }
    changed.add(dirname(target));
  }
  await Promise.all([...changed].map((directory) => openFiles.run(() => syncToDisk(directory))));
}
