import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Oid } from '../../core/oid';
import { breathe } from '../../runtime/breathe';
import { syncToDisk } from '../../runtime/files';
import { takeInventory, type Pack } from '../storage/inventory';
import { PackIndex } from '../storage/pack-index';
import { retire, writePack } from '../storage/packing';
import type { ObjectStore } from '../store';

type Doomed = ReadonlyMap<Oid, unknown>;

interface Known extends Pack {
  index: PackIndex;
  /** All in it that may stay has another copy. */
  isCopied?: boolean;
}

/** The store's files, as far as a purge has seen them. It holds the upkeep lock, so files only come and none go. */
export class StoreFiles {
  private readonly loose = new Map<Oid, string>();
  private readonly packs = new Map<string, Known>();

  constructor(private readonly store: ObjectStore) {}

  /** The objects that have been stored since it was last asked. */
  async *arrivals(): AsyncGenerator<Oid> {
    const { loose, packs } = await takeInventory(this.store.objectsDir);
    for (const pack of packs.filter(({ stem }) => !this.packs.has(stem))) {
      const index = await PackIndex.read(pack.stem);
      for (const id of index.ids()) if (!this.has(id)) yield id;
      this.packs.set(pack.stem, { ...pack, index });
    }
    for (const { id, path } of loose) {
      if (!this.has(id)) yield id;
      this.loose.set(id, path);
    }
  }

  /** The packs that hold a doomed object, and whose other objects have no second copy yet. */
  async packsToCopy(doomed: Doomed): Promise<Known[]> {
    const found: Known[] = [];
    for (const pack of this.packs.values()) {
      await breathe();
      if (!pack.isCopied && holdsAny(pack.index, doomed)) found.push(pack);
    }
    return found;
  }

  /** Git makes a delta again if its base is left out, so nothing of a doomed object reaches the copy. */
  async copy(pack: Known, doomed: Doomed, signal: AbortSignal): Promise<void> {
    function* staying(): Generator<Oid> {
      for (const id of pack.index.ids()) if (!doomed.has(id)) yield id;
    }
    const { writtenAt, isHeld } = pack;
    if (!staying().next().done) {
      await writePack(this.store, { input: staying(), mustHold: staying(), writtenAt, isHeld }, signal);
    }
    pack.isCopied = true;
  }

  /** The graph would vouch for commits that are gone. */
  async dropCommitGraph(): Promise<void> {
    for (const name of ['commit-graphs', 'commit-graph']) {
      await rm(join(this.store.objectsDir, 'info', name), { recursive: true, force: true });
    }
  }

  /** A retired pack's files are still to be deleted. */
  async retirePacks(): Promise<void> {
    for (const pack of this.packs.values()) if (pack.isCopied) await retire(pack);
    await syncToDisk(join(this.store.objectsDir, 'pack'));
  }

  async deleteLoose(doomed: Doomed): Promise<void> {
    const paths = [...this.loose].flatMap(([id, path]) => (doomed.has(id) ? path : []));
    for (const path of paths) await rm(path, { force: true });
    for (const directory of new Set(paths.map((path) => join(path, '..')))) await syncToDisk(directory);
  }

  private has(id: Oid): boolean {
    if (this.loose.has(id)) return true;
    for (const { index } of this.packs.values()) if (index.has(id)) return true;
    return false;
  }
}

function holdsAny(index: PackIndex, doomed: Doomed): boolean {
  if (index.count < doomed.size) return [...index.ids()].some((id) => doomed.has(id));
  return [...doomed.keys()].some((id) => index.has(id));
}
