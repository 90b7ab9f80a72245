import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, rmSync, statfsSync, statSync, writeFileSync } from 'node:fs';
import { mkdir, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { LRUCache } from 'lru-cache';
import type { Oid } from '../core/oid';
import { hasCode } from '../runtime/files';
import type { Settings } from '../runtime/settings';
import { CatFile, type ObjectInfo } from './cat-file';
import { CloneCache } from './clone-cache';
import { forgetBriefs } from './commit';
import { install, type Arrival } from './durable';
import { createLanes, type Lanes } from './lanes';
import { looseName } from './loose';
import { encodeLoose, type Drafts, type GitObject, type ObjectReader } from './object';
import { encodePack } from './pack';
import { runGit, tryGit, type GitInput, type GitOptions, type GitResult } from './process';
import { Unpackers } from './unpackers';

const CACHE_ENTRY_OVERHEAD_BYTES = 400;
/** A landing adds about seven small objects, which the next ones outdate. Each costs the heap far more than its bytes. */
const MOST_CACHED_OBJECTS = 4096;
/** Each loose object is a file to sync. Past this many, starting git to index one pack costs less. */
const MOST_LOOSE_AT_ONCE = 200;
const CHECKSUM_BYTES = 20;

/** Every Git object, in one bare repository that has no refs: PostgreSQL holds those. */
export class ObjectStore implements ObjectReader {
  readonly gitDir: string;
  readonly objectsDir: string;
  /** Work in progress. It shares the store's file system, so that a rename moves an object in. */
  readonly scratchDir: string;
  readonly lanes: Lanes;
  readonly clones: CloneCache;
  readonly unpackers: Unpackers;
  private readonly cache: LRUCache<Oid, GitObject>;
  private reader?: CatFile;
  private packsChangedAt = 0;

  private constructor(readonly settings: Settings) {
    this.gitDir = join(settings.data, 'store.git');
    this.objectsDir = join(this.gitDir, 'objects');
    this.scratchDir = join(settings.data, 'scratch');
    this.lanes = createLanes(settings.limits);
    const room = (): number => this.freeBytes() - settings.limits.freeDiskBytes;
    this.clones = new CloneCache(join(settings.data, 'clones'), settings.storage.cloneCacheBytes, room);
    this.unpackers = new Unpackers(this.gitDir, settings.limits);
    this.cache = new LRUCache({
      max: MOST_CACHED_OBJECTS,
      maxSize: settings.cacheBytes,
      maxEntrySize: Math.ceil(settings.cacheBytes / 8),
      sizeCalculation: ({ body }) => body.length + CACHE_ENTRY_OVERHEAD_BYTES,
    });
  }

  static async open(settings: Settings): Promise<ObjectStore> {
    const store = new ObjectStore(settings);
    await mkdir(store.scratchDir, { recursive: true });
    if (!existsSync(store.gitDir)) await store.withScratch((directory) => store.create(join(directory, 'store.git')));
    return store;
  }

  async read(id: Oid): Promise<GitObject | undefined> {
    const cached = this.cache.get(id);
    if (cached) return cached;
    const object = await this.catFile().contents(id);
    if (object) this.remember(id, object);
    return object;
  }

  /** Asks the disk, never the cache, so an answer proves that the object is stored. */
  info(ids: Oid[]): Promise<(ObjectInfo | undefined)[]> {
    // A reader keeps deleted packs open, and would vouch for objects that GC has removed.
    const { mtimeMs } = statSync(join(this.objectsDir, 'pack'));
    if (mtimeMs !== this.packsChangedAt) this.reader?.close();
    this.packsChangedAt = mtimeMs;
    const reader = this.catFile();
    return Promise.all(ids.map((id) => reader.info(id)));
  }

  /** Puts new objects on stable storage. One already stored is written again, which renews it. */
  async write(drafts: Drafts): Promise<void> {
    await (drafts.objects.size > MOST_LOOSE_AT_ONCE ? this.writePacked(drafts) : this.writeLoose(drafts));
    // So many would only push out of the cache what landings need.
    if (drafts.objects.size > MOST_CACHED_OBJECTS) return;
    for (const [id, object] of drafts.objects) this.remember(id, object);
  }

  /** The round is waiting for this git, so it takes no turn behind the clients' processes. */
  private writePacked(drafts: Drafts): Promise<void> {
    return this.withScratch(async (directory) => {
      const pack = encodePack(drafts.objects.values());
      const stem = `pack-${pack.toString('hex', pack.length - CHECKSUM_BYTES)}`;
      await writeFile(join(directory, `${stem}.pack`), pack, { mode: 0o444 });
      const config = { 'core.fsync': 'none' };
      await runGit(['index-pack', join(directory, `${stem}.pack`)], { gitDir: this.gitDir, config });
      const arrivals = [`${stem}.pack`, `${stem}.idx`].map((name) => ({
        from: join(directory, name),
        name: `pack/${name}`,
      }));
      await install(this.objectsDir, arrivals);
    });
  }

  private async writeLoose(drafts: Drafts): Promise<void> {
    const prefix = join(this.scratchDir, randomUUID());
    const arrivals: Arrival[] = [];
    try {
      for (const [id, object] of drafts.objects) {
        const from = `${prefix}-${id}`;
        arrivals.push({ from, name: looseName(id) });
        writeFileSync(from, encodeLoose(object), { mode: 0o444 });
      }
      await install(this.objectsDir, arrivals);
    } catch (error) {
      for (const { from } of arrivals) rmSync(from, { force: true });
      throw error;
    }
  }

  /** It keeps a copy, since a small Buffer is a slice of a larger one, all of which would stay in memory. */
  private remember(id: Oid, { type, body }: GitObject): void {
    if (type === 'blob' || body.length > this.cache.maxEntrySize) return;
    this.cache.set(id, { type, body: Buffer.from(new Uint8Array(body).buffer) });
  }

  /** Runs git on the store in its turn among short work. */
  git(args: string[], options: GitOptions = {}, input?: GitInput): Promise<Buffer> {
    return this.lanes.short.run(() => runGit(args, { gitDir: this.gitDir, ...options }, input), options);
  }

  /** The same, for a command whose exit code is an answer. */
  tryGit(args: string[], options: GitOptions = {}, input?: GitInput): Promise<GitResult> {
    return this.lanes.short.run(() => tryGit(args, { gitDir: this.gitDir, ...options }, input), options);
  }

  async withScratch<T>(work: (directory: string) => Promise<T>): Promise<T> {
    const directory = join(this.scratchDir, randomUUID());
    mkdirSync(directory);
    try {
      return await work(directory);
    } finally {
      rmSync(directory, { recursive: true, force: true });
    }
  }

  /** Empties the caches, and lets go of the packs that the reader has open. */
  forget(): void {
    this.cache.clear();
    forgetBriefs();
    this.reader?.close();
  }

  freeBytes(): number {
    const { bavail, bsize } = statfsSync(this.objectsDir);
    return bavail * bsize;
  }

  close(): void {
    this.reader?.close();
    this.unpackers.close();
  }

  private catFile(): CatFile {
    if (!this.reader?.usable) this.reader = new CatFile(this.gitDir);
    return this.reader;
  }

  private async create(draft: string): Promise<void> {
    await runGit(['init', '--bare', '--template=', '--object-format=sha1', '--', draft], {});
    // With no refs here, a `git gc` run by hand would otherwise delete everything.
    const config = { 'core.repositoryFormatVersion': '1', 'extensions.preciousObjects': 'true', 'gc.auto': '0' };
    for (const [key, value] of Object.entries(config)) await runGit(['config', key, value], { gitDir: draft });
    await rename(draft, this.gitDir).catch(async (error: unknown) => {
      if (!hasCode(error, 'ENOTEMPTY', 'EEXIST')) throw error;
      await rm(draft, { recursive: true }); // Another process made the store first.
    });
  }
}
