import { unlink } from 'node:fs/promises';
import { join } from 'node:path';
import { isRefusal, type Refusal } from '../../core/refusal';
import { packsToMerge, type RepackOptions, type RepackReport } from '../../core/storage';
import { findHistoryTips } from '../../db/storage';
import { DISK_FULL } from '../../git/ingest';
import { looseName } from '../../git/loose';
import { bytesOf, listPacks, summarizeLoose } from '../../git/storage/inventory';
import { clearLeftovers } from '../../git/storage/leftovers';
import { extendCommitGraph, mergePacks, packLoose, retire } from '../../git/storage/packing';
import type { ObjectStore } from '../../git/store';
import { failpoint } from '../../runtime/failpoints';
import type { Monorepo } from '../monorepo';
import { discardStrandedPacks } from './discard';
import { withUpkeepLock, type Upkeep } from './lock';

/** Keeps reads quick. It never asks what is reachable: every object that was stored stays stored. */
export function repack(repo: Monorepo, { force }: RepackOptions, signal: AbortSignal): Promise<RepackReport | Refusal> {
  const { store } = repo;
  return withUpkeepLock(repo.uploadDb, 'repack', { signal }, async (upkeep) => {
    const clearedLeftovers = await clearLeftovers(store);
    await discardStrandedPacks(repo);
    const packedObjects = await packLooseObjects(store, force ? 1 : store.settings.storage.looseObjects, upkeep);
    if (isRefusal(packedObjects)) return packedObjects;
    const mergedPacks = await mergeSmallPacks(store, upkeep);
    if (isRefusal(mergedPacks)) return mergedPacks;
    if (mergedPacks > 0) await discardStrandedPacks(repo);
    upkeep.progress('writing the commit-graph');
    await extendCommitGraph(store, await findHistoryTips(repo.db), upkeep.signal);
    return { packedObjects, mergedPacks, clearedLeftovers };
  });
}

/** Upkeep never takes the room that pushes need. */
export function hasRoomFor(store: ObjectStore, bytes: number): boolean {
  return store.freeBytes() - bytes >= store.settings.limits.freeDiskBytes;
}

async function packLooseObjects(store: ObjectStore, fewest: number, upkeep: Upkeep): Promise<number | Refusal> {
  const loose = await summarizeLoose(store.objectsDir);
  const { objects } = loose;
  if (objects.count < fewest) return 0;
  if (!hasRoomFor(store, loose.bytes)) return DISK_FULL;
  upkeep.progress(`packing ${objects.count} loose objects`);
  await failpoint('repack.beforePack');
  await packLoose(store, loose, upkeep.signal);
  await failpoint('repack.afterPack');
  for (let at = 0; at < objects.count; at++) {
    if (at % 1000 === 0) await upkeep.confirm();
    // Its directory stays, since a push may be about to move an object into it.
    await unlink(join(store.objectsDir, looseName(objects.idAt(at))));
  }
  return objects.count;
}

async function mergeSmallPacks(store: ObjectStore, upkeep: Upkeep): Promise<number | Refusal> {
  const packs = (await listPacks(store.objectsDir)).filter(({ isHeld }) => !isHeld);
  const small = packsToMerge(packs);
  if (small.length === 0) return 0;
  if (!hasRoomFor(store, bytesOf(small))) return DISK_FULL;
  upkeep.progress(`merging ${small.length} packs`);
  await failpoint('repack.beforeMerge');
  const others = packs.filter((pack) => !small.includes(pack));
  await mergePacks(store, small, others, upkeep.signal);
  await failpoint('repack.afterMerge');
  await upkeep.confirm();
  for (const pack of small) await retire(pack);
  await failpoint('repack.retired');
  return small.length;
}
