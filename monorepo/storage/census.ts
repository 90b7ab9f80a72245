import { EMPTY_TREE, type Oid } from '../../core/oid';
import type { Db } from '../../db/sql';
import { commitsOfDoneOperations, readHorizon, readRoots } from '../../db/storage';
import { GitError } from '../../git/process';
import { takeInventory, type LooseObject, type Pack } from '../../git/storage/inventory';
import { DamageError, PackIndex } from '../../git/storage/pack-index';
import { linksOf, soundObjects } from '../../git/storage/reachable';
import type { ObjectStore } from '../../git/store';
import type { Monorepo } from '../monorepo';
import type { Upkeep } from './lock';

const OBJECTS_PER_STEP = 128;

export interface CountedPack extends Pack {
  index: PackIndex;
  /** Its objects that no ref reached when the census was taken. */
  unreached: Oid[];
}

/**
 * Sorts the objects that were stored at one moment. Those that a ref reached then are reachable. The rest are garbage
 * unless they are spared, and more are spared as refs and operations move on. Nothing spared becomes garbage again.
 */
export class Census {
  private readonly visited = new Set<Oid>();
  private readonly pending: Oid[] = [];
  private readonly absent: Oid[] = [];

  private constructor(
    private readonly store: ObjectStore,
    private horizon: Date,
    readonly reachableCount: number,
    readonly loose: Map<Oid, LooseObject>,
    readonly packs: CountedPack[],
    readonly unreached: Set<Oid>,
  ) {}

  /** Holds up nobody. It throws a `DamageError` unless every reachable object is sound. */
  static async take({ db, store }: Monorepo, upkeep: Upkeep): Promise<Census> {
    const inventory = await takeInventory(store.objectsDir);
    const loose = new Map(inventory.loose.map((object) => [object.id, object]));
    const packs = [];
    for (const pack of inventory.packs) {
      const index = await PackIndex.read(pack.stem);
      packs.push({ ...pack, index, marks: new Uint8Array(index.count), unreached: [] as Oid[] });
    }
    const horizon = await readHorizon(db);
    async function* tips(): AsyncGenerator<Oid> {
      for await (const page of commitsOfDoneOperations(db)) yield* page;
      yield* (await readRoots(db, horizon)).firm;
    }
    const unreached = new Set(loose.keys());
    let count = 0;
    for await (const id of soundObjects(store, tips(), upkeep.signal)) {
      unreached.delete(id);
      for (const { index, marks } of packs) {
        const position = index.positionOf(id);
        if (position !== undefined) marks[position] = 1;
      }
      upkeep.progress(`checked ${++count} reachable objects`);
    }
    for (const pack of packs) {
      for (let at = pack.marks.indexOf(0); at >= 0; at = pack.marks.indexOf(0, at + 1)) {
        pack.unreached.push(pack.index.idAt(at));
        unreached.add(pack.index.idAt(at));
      }
    }
    const census = new Census(store, horizon, count, loose, packs, unreached);
    census.spare([EMPTY_TREE]);
    return census;
  }

  isGarbage(id: Oid): boolean {
    return this.unreached.has(id) && !this.visited.has(id);
  }

  /** Spares these now, and all that they reach at the next `walk`. */
  spare(ids: Iterable<Oid>): void {
    for (const id of ids) {
      if (this.visited.has(id)) continue;
      this.visited.add(id);
      // An object that came after the census may well name one that was garbage then.
      const wasStored = this.loose.has(id) || this.packs.some(({ index }) => index.has(id));
      if (!wasStored || this.unreached.has(id)) this.pending.push(id);
    }
  }

  /** Spares whatever refs and operations name now. */
  async spareRoots(db: Db): Promise<void> {
    const horizon = await readHorizon(db);
    const { firm, claimed } = await readRoots(db, this.horizon);
    this.spare([...firm, ...claimed]);
    this.horizon = horizon;
    // One that was not there last time may have been pushed since, and may name garbage.
    for (const id of this.absent.splice(0)) this.pending.push(id);
  }

  /** Follows links from what was spared, passing over objects that do not exist. False if it ran out of time. */
  async walk(mostMs = Infinity): Promise<boolean> {
    const until = Date.now() + mostMs;
    while (this.pending.length > 0) {
      if (Date.now() > until) return false;
      const ids = this.pending.splice(-OBJECTS_PER_STEP);
      try {
        const infos = await this.store.info(ids);
        this.absent.push(...ids.filter((_, at) => !infos[at]));
        const linking = ids.filter((_, at) => infos[at] && infos[at].type !== 'blob');
        // Each is let go as soon as it is read, since all together may not fit in memory.
        await Promise.all(
          linking.map((id) => this.store.read(id).then((object) => this.spare(object ? linksOf(object) : []))),
        );
      } catch (error) {
        throw error instanceof GitError && error.result.exitCode > 0 ? new DamageError(error.message) : error;
      }
    }
    return true;
  }
}
