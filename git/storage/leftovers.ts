import { existsSync, readdirSync, statSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { hasCode } from '../../runtime/files';
import type { ObjectStore } from '../store';
import { describeFile } from './inventory';
import { retiredName } from './packing';

/** A directory may vanish as it is read, or turn out to be a file. */
function pathsIn(directory: string, recursive = false): string[] {
  try {
    return readdirSync(directory, { recursive, encoding: 'utf8' }).map((name) => join(directory, name));
  } catch (error) {
    if (hasCode(error, 'ENOENT', 'ENOTDIR')) return [];
    throw error;
  }
}

/** Removes scratch work, kept clones and git's temporary files that nothing has touched for a long time, and counts them. */
export async function clearLeftovers({ scratchDir, objectsDir, clones, settings }: ObjectStore): Promise<number> {
  const cutoff = Date.now() - settings.storage.leftoverSeconds * 1000;
  const isIdle = (path: string): boolean => (describeFile(path)?.writtenAt ?? Infinity) < cutoff;
  const temporary = ['pack', 'info/commit-graphs']
    .flatMap((name) => pathsIn(join(objectsDir, name)))
    .filter((path) => /\/(tmp_|\.tmp-)[^/]*$/.test(path));
  const leftovers = [...pathsIn(scratchDir), ...pathsIn(clones.directory), ...temporary].filter(
    (path) => isIdle(path) && pathsIn(path, true).every(isIdle),
  );
  for (const path of leftovers) await rm(path, { recursive: true, force: true });
  return leftovers.length;
}

/**
 * The files of packs that are retired or half installed, less those that a running clone may still read.
 * The answer is only safe to act on while no push is installing a pack.
 */
export function strandedPackFiles({ scratchDir, objectsDir }: ObjectStore, { sparingClones = true } = {}): string[] {
  // Each running fetch has a throwaway repository, as old as itself.
  const starts = pathsIn(scratchDir).filter((path) => sparingClones && existsSync(join(path, 'HEAD')));
  const oldestClone = Math.min(...starts.map((path) => describeFile(join(path, 'HEAD'))?.writtenAt ?? Infinity));
  return pathsIn(join(objectsDir, 'pack')).filter((path) => {
    const stem = /^(.*\/pack-[^/.]*)\.\w+$/.exec(path)?.[1];
    if (stem === undefined) return false;
    const marker = retiredName({ stem });
    if (existsSync(`${stem}.idx`) && existsSync(`${stem}.pack`)) return path === marker; // It was pushed again.
    return (statSync(marker, { throwIfNoEntry: false })?.ctimeMs ?? 0) < oldestClone;
  });
}
