import { randomBytes } from 'node:crypto';
import { mkdir, readdir, rename, rm, utimes, writeFile } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { basename, extname, join } from 'node:path';
import type { Oid } from '../../core/oid';
import { install } from '../durable';
import { runGit } from '../process';
import type { ObjectStore } from '../store';
import { alternatesOf } from '../unpackers';
import { newestOf, type LooseSummary, type Pack } from './inventory';
import { PackIndex } from './pack-index';
import type { SortedIds } from './sorted-ids';
import { chunksOf, gitLines, type Lines } from './stream';

const CONFIG = {
  'pack.threads': String(Math.ceil(availableParallelism() / 2)),
  'pack.windowMemory': '32m',
  'pack.deltaCacheSize': '16m',
  // Without it, every clone would first sort all the objects of each pack that it reads.
  'pack.writeReverseIndex': 'true',
  'core.fsync': 'none',
};

export interface PackOrder {
  /** Object ids, each perhaps with a path after it; or, with `--stdin-packs` among the flags, names of packs. */
  input: Lines;
  flags?: string[];
  /** It is an error if the new pack lacks one of these. */
  mustHold: Iterable<Oid>;
  /** When its newest object was stored: packing does not make an object young again. */
  writtenAt: number;
  isHeld?: boolean;
}

/** Adds one pack to the store. It is on stable storage when this returns, so other copies of its objects may go. */
export function writePack(store: ObjectStore, order: PackOrder, signal: AbortSignal): Promise<void> {
  const { gitDir, objectsDir } = store;
  return store.withScratch(async (area) => {
    const drafts = join(area, 'drafts');
    await mkdir(drafts);
    const env = { GIT_OBJECT_DIRECTORY: area, GIT_ALTERNATE_OBJECT_DIRECTORIES: alternatesOf(gitDir) };
    const args = ['pack-objects', '--quiet', '--delta-base-offset', ...(order.flags ?? []), join(drafts, 'new')];
    const checksum = await runGit(args, { gitDir, env, config: CONFIG, signal }, chunksOf(order.input));
    const stem = join(drafts, `new-${checksum.toString().trim()}`);
    const index = await PackIndex.read(stem);
    for await (const ids of chunksOf(order.mustHold)) {
      const lost = ids
        .toString()
        .split('\n')
        .find((id) => id !== '' && !index.has(id));
      if (lost) throw new Error(`git pack-objects left out ${lost}`);
    }
    await utimes(`${stem}.pack`, new Date(), order.writtenAt / 1000);
    if (order.isHeld) await writeFile(`${stem}.keep`, 'Garbage that is waiting out the grace.\n');
    // Git names a pack by its content, so a new one could take the name of one that is about to be retired.
    const name = `pack/pack-${randomBytes(20).toString('hex')}`;
    const files = (await readdir(drafts)).sort((a, b) => Number(a.endsWith('.idx')) - Number(b.endsWith('.idx')));
    await install(
      objectsDir,
      files.map((file) => ({ from: join(drafts, file), name: name + extname(file) })),
    );
  });
}

export function packLoose(
  store: ObjectStore,
  { objects, writtenAt }: LooseSummary,
  signal: AbortSignal,
): Promise<void> {
  return writePack(store, { input: withPaths(store, objects, signal), mustHold: objects.ids(), writtenAt }, signal);
}

/** Paths bring the versions of one file together, which is how git finds good deltas. */
async function* withPaths({ gitDir }: ObjectStore, objects: SortedIds, signal: AbortSignal): AsyncGenerator<string> {
  const options = { gitDir, signal };
  async function* commits(): AsyncGenerator<Oid> {
    const types = ['cat-file', '--batch-check=%(objecttype) %(objectname)', '--buffer'];
    for await (const line of gitLines(types, options, objects.ids())) {
      if (line.startsWith('commit ')) yield line.slice('commit '.length);
    }
  }
  const isNamed = new Uint8Array(objects.count);
  const walk = ['rev-list', '--objects', '--no-walk', '--missing=allow-any', '--stdin'];
  for await (const line of gitLines(walk, options, commits())) {
    const position = objects.positionOf(line.slice(0, 40));
    if (position === undefined) continue;
    isNamed[position] = 1;
    yield line;
  }
  for (let at = isNamed.indexOf(0); at >= 0; at = isNamed.indexOf(0, at + 1)) yield objects.idAt(at);
}

export async function mergePacks(
  store: ObjectStore,
  packs: Pack[],
  others: Pack[],
  signal: AbortSignal,
): Promise<void> {
  const read = (some: Pack[]): Promise<PackIndex[]> => Promise.all(some.map(({ stem }) => PackIndex.read(stem)));
  const [merged, staying] = [await read(packs), await read(others)];
  function* mustHold(): Generator<Oid> {
    for (const index of merged) for (const id of index.ids()) if (!staying.some((other) => other.has(id))) yield id;
  }
  const input = [...packs.map(({ path }) => basename(path)), ...others.map(({ path }) => `^${basename(path)}`)];
  await writePack(store, { input, flags: ['--stdin-packs'], mustHold: mustHold(), writtenAt: newestOf(packs) }, signal);
}

/**
 * A pack is retired by renaming its index to this. No new process sees it then, while a clone that has already chosen
 * to copy from it can still open it.
 */
export function retiredName({ stem }: Pick<Pack, 'stem'>): string {
  return `${stem}.retired`;
}

export function retire(pack: Pack): Promise<void> {
  return rename(`${pack.stem}.idx`, retiredName(pack));
}

/** Adds a layer for the commits that are new. Its filters let git skip the commits that left a directory alone. */
export async function extendCommitGraph(store: ObjectStore, tips: Oid[], signal: AbortSignal): Promise<void> {
  // Only the holder of the upkeep lock writes the graph, so git's own lock can only be a dead process's.
  await rm(join(store.objectsDir, 'info/commit-graphs/commit-graph-chain.lock'), { force: true });
  const args = ['commit-graph', 'write', '--split', '--changed-paths', '--stdin-commits', '--no-progress'];
  // Version 2 depends on commit dates, which imported history can have wildly wrong.
  const config = { 'commitGraph.generationVersion': '1' };
  await runGit(args, { gitDir: store.gitDir, config, signal }, chunksOf(tips));
}
