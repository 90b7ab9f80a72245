import { setTimeout as sleep } from 'node:timers/promises';
import type { Oid } from '../../core/oid';
import { counted } from '../../core/text';
import type { Tx } from '../../db/sql';
import { bytesOf, describeFile, newestOf } from '../../git/storage/inventory';
import { retiredName, writePack } from '../../git/storage/packing';
import { bytesOnDisk } from '../../git/storage/reachable';
import { failpoint } from '../../runtime/failpoints';
import type { Monorepo } from '../monorepo';
import type { Census, CountedPack } from './census';
import { tryDiscard, type Removal } from './discard';
import type { Upkeep } from './lock';
import { hasRoomFor } from './repack';

/** These two bound each pause of the landings. */
const FILES_PER_PAUSE = 500;
const LONGEST_WALK_MS = 100;
const RETRY_MS = 250;
const LONGEST_WAIT_MS = 15 * 60_000;

/** A file to remove. Whatever else it holds has another copy. */
interface Doomed extends Removal {
  garbage: Oid[];
  bytes: number;
  /** For a loose object. A pack's time says little, since a push of any one of its objects renews it. */
  writtenAt?: number;
}

/** Deletes the census's garbage, less whatever comes into use meanwhile. Undefined if it never got the locks. */
export async function sweep(
  repo: Monorepo,
  census: Census,
  upkeep: Upkeep,
): Promise<{ objects: number; bytes: number } | undefined> {
  const doomed = await emptyPacks(repo, census, upkeep);
  for (const { id, ...file } of census.loose.values())
    if (census.isGarbage(id)) doomed.push({ ...file, garbage: [id] });
  await failpoint('gc.copied');
  const removed = new Set<Oid>();
  let bytes = 0;
  for (let start = 0; start < doomed.length; start += FILES_PER_PAUSE) {
    upkeep.progress(`deleted ${start} of ${doomed.length} files`);
    const gone = await discardBatch(repo, census, doomed.slice(start, start + FILES_PER_PAUSE), upkeep);
    if (!gone) return undefined;
    for (const file of gone) {
      bytes += file.bytes;
      for (const id of file.garbage) removed.add(id);
    }
  }
  return { objects: removed.size, bytes };
}

/** Copies what must stay out of each pack that mixes it with garbage. Other packs, usually the large ones, are not touched. */
async function emptyPacks({ store, log }: Monorepo, census: Census, upkeep: Upkeep): Promise<Doomed[]> {
  const garbageIn = (pack: CountedPack): Oid[] => pack.unreached.filter((id) => census.isGarbage(id));
  const isMixed = ({ index, unreached, isHeld }: CountedPack): boolean =>
    unreached.length < index.count && (isHeld || unreached.length > 0);
  let packs = census.packs.filter((pack) => isMixed(pack) || garbageIn(pack).length > 0);
  const toCopy = packs.filter((pack) => garbageIn(pack).length < pack.index.count);
  if (toCopy.length > 0 && !hasRoomFor(store, bytesOf(toCopy))) {
    log.warn({ bytes: bytesOf(toCopy) }, 'GC has no room to rewrite packs, and leaves their garbage');
    packs = packs.filter((pack) => !toCopy.includes(pack));
  }

  upkeep.progress(`rewriting ${counted(packs.length, 'pack')}`);
  const withReachable = packs.filter(({ index, unreached }) => unreached.length < index.count);
  function* reachable(): Generator<Oid> {
    for (const { index } of withReachable) for (const id of index.ids()) if (!census.unreached.has(id)) yield id;
  }
  if (withReachable.length > 0) {
    const order = { input: reachable(), mustHold: reachable(), writtenAt: newestOf(withReachable) };
    await writePack(store, order, upkeep.signal);
  }
  const sparedIn = (pack: CountedPack): Oid[] => pack.unreached.filter((id) => !census.isGarbage(id));
  const withSpared = packs.filter((pack) => sparedIn(pack).length > 0);
  if (withSpared.length > 0) {
    const ids = withSpared.flatMap(sparedIn);
    await writePack(store, { input: ids, mustHold: ids, writtenAt: newestOf(withSpared), isHeld: true }, upkeep.signal);
  }
  const doomed: Doomed[] = [];
  for (const pack of packs) {
    const garbage = garbageIn(pack);
    doomed.push({ path: `${pack.stem}.idx`, to: retiredName(pack), garbage, bytes: await bytesOnDisk(store, garbage) });
  }
  return doomed;
}

async function discardBatch(
  repo: Monorepo,
  census: Census,
  batch: Doomed[],
  upkeep: Upkeep,
): Promise<Doomed[] | undefined> {
  for (const until = Date.now() + LONGEST_WAIT_MS; Date.now() < until; await sleep(RETRY_MS)) {
    // Catching up first leaves little to do while landings wait.
    await census.spareRoots(repo.db);
    await census.walk();
    await upkeep.confirm();
    await failpoint('gc.beforeLock');
    let gone: Doomed[] | undefined;
    if (await tryDiscard(repo, async (tx) => (gone = await stillDoomed(tx, census, batch)))) return gone;
    upkeep.progress('waiting for uploads to finish');
  }
  return undefined;
}

/** Under the locks, every object in use is named by a committed row. A file that holds one stays, with all else in it. */
async function stillDoomed(tx: Tx, census: Census, batch: Doomed[]): Promise<Doomed[] | undefined> {
  await census.spareRoots(tx);
  const isWanted = ({ path, garbage, writtenAt }: Doomed): boolean =>
    garbage.some((id) => !census.isGarbage(id)) ||
    (writtenAt !== undefined && describeFile(path)?.writtenAt !== writtenAt);
  for (let doomed = batch; await census.walk(LONGEST_WALK_MS);) {
    const wanted = new Set(doomed.filter(isWanted));
    if (wanted.size === 0) return doomed;
    for (const { garbage } of wanted) census.spare(garbage);
    doomed = doomed.filter((file) => !wanted.has(file));
  }
  return undefined;
}
