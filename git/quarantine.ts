import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { inflate, inflateSync } from 'node:zlib';
import type { Oid } from '../core/oid';
import { CatFile, type ObjectInfo } from './cat-file';
import { looseName } from './loose';
import type { GitObject, ObjectReader, ObjectType } from './object';
import { sizeOfLoose } from './sizes';
import { PackIndex } from './storage/pack-index';
import type { ObjectStore } from './store';

/** Up to this size, inflating an object costs less than handing it to another thread. */
const SMALL_OBJECT_BYTES = 64 * 1024;

/** The objects of a pack that git has checked and that are not stored yet, seen in front of the store. */
export class Quarantine implements ObjectReader {
  private reader?: CatFile;

  private constructor(
    private readonly store: ObjectStore,
    private readonly area: string,
    private readonly loose: Set<Oid>,
    private readonly index?: PackIndex,
  ) {}

  /** `names` are the files in `area`, which is laid out as an object directory. */
  static async open(store: ObjectStore, area: string, names: string[]): Promise<Quarantine> {
    const index = names.find((name) => name.endsWith('.idx'));
    if (!index) return new Quarantine(store, area, new Set(names.map((name) => name.replace('/', ''))));
    return new Quarantine(store, area, new Set(), await PackIndex.read(join(area, index.slice(0, -'.idx'.length))));
  }

  /** Git may have left out an object of the pack that the store already has. */
  ids(): Iterable<Oid> {
    return this.index?.ids() ?? this.loose;
  }

  has(id: Oid): boolean {
    return this.index?.has(id) ?? this.loose.has(id);
  }

  async read(id: Oid): Promise<GitObject | undefined> {
    if (!this.has(id)) return this.store.read(id);
    if (this.index) return this.packed().contents(id);
    const deflated = readFileSync(this.fileOf(id));
    const isSmall = (await this.sizeOf(id)) <= SMALL_OBJECT_BYTES;
    const bytes = isSmall ? inflateSync(deflated) : await promisify(inflate)(deflated);
    const type = bytes.toString('latin1', 0, bytes.indexOf(' ')) as ObjectType;
    return { type, body: bytes.subarray(bytes.indexOf(0) + 1) };
  }

  async info(id: Oid): Promise<ObjectInfo | undefined> {
    if (!this.has(id)) return (await this.store.info([id]))[0];
    if (this.index) return this.packed().info(id);
    const [type, size] = sizeOfLoose(this.fileOf(id)).split(' ');
    return { type: type as ObjectType, size: Number(size) };
  }

  /** 0 if there is no such object. */
  async sizeOf(id: Oid): Promise<number> {
    return (await this.info(id))?.size ?? 0;
  }

  close(): void {
    this.reader?.close();
  }

  private fileOf(id: Oid): string {
    return join(this.area, looseName(id));
  }

  private packed(): CatFile {
    return (this.reader ??= new CatFile(this.store.gitDir, { GIT_OBJECT_DIRECTORY: this.area }));
  }
}
