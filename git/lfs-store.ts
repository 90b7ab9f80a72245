import { createHash } from 'node:crypto';
import { createReadStream, existsSync, type ReadStream } from 'node:fs';
import { mkdir, readdir, rm, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { LfsObject } from '../core/lfs';
import { refusal, type Refusal } from '../core/refusal';
import { hasCode, isDiskFull, syncToDisk } from '../runtime/files';
import { install } from './durable';
import { DISK_FULL } from './ingest';
import type { ObjectStore } from './store';

export const LFS_OID = /^[0-9a-f]{64}$/;

/** Large files, each stored once for the whole monorepo and never changed. Only a purge deletes one. */
export class LfsStore {
  readonly directory: string;

  constructor(private readonly store: ObjectStore) {
    this.directory = join(store.settings.data, 'lfs');
  }

  /** Undefined if the object is not stored. */
  async sizeOf(oid: string): Promise<number | undefined> {
    try {
      return (await stat(join(this.directory, nameOf(oid)))).size;
    } catch (error) {
      if (hasCode(error, 'ENOENT')) return undefined;
      throw error;
    }
  }

  read(oid: string, range?: { start: number; end: number }): ReadStream {
    return createReadStream(join(this.directory, nameOf(oid)), range);
  }

  async list(): Promise<string[]> {
    const names = existsSync(this.directory) ? await readdir(this.directory, { recursive: true }) : [];
    return names.map((name) => name.replace('/', '')).filter((oid) => LFS_OID.test(oid));
  }

  async delete(oid: string): Promise<void> {
    if ((await this.sizeOf(oid)) === undefined) return;
    const file = join(this.directory, nameOf(oid));
    await rm(file, { force: true });
    await syncToDisk(dirname(file));
  }

  /** Why an object of this size cannot be taken now, if it cannot. */
  judgeSize(size: number): Refusal | undefined {
    const { lfs, limits } = this.store.settings;
    if (size > lfs.objectBytes) {
      const message = `An LFS object has too many bytes: the limit is ${lfs.objectBytes} (lfs.objectBytes).`;
      return refusal('LFS_OBJECT_TOO_LARGE', message, 'Split the file, or ask the operator to raise the limit.');
    }
    return this.store.freeBytes() - size < limits.freeDiskBytes ? DISK_FULL : undefined;
  }

  /** Puts the content on stable storage if it is that very object, and otherwise keeps nothing. */
  async write({ oid, size }: LfsObject, content: AsyncIterable<Buffer>): Promise<Refusal | undefined> {
    const hash = createHash('sha256');
    let received = 0;
    async function* measured(): AsyncGenerator<Buffer> {
      for await (const chunk of content) {
        if ((received += chunk.length) > size) return;
        hash.update(chunk);
        yield chunk;
      }
    }
    try {
      return await this.store.withScratch(async (area) => {
        const from = join(area, oid);
        await writeFile(from, measured(), { mode: 0o444 });
        if (received !== size) return wrongSize({ oid, size });
        const actual = hash.digest('hex');
        if (actual !== oid) return wrongHash(oid, actual);
        if (await mkdir(this.directory, { recursive: true })) await syncToDisk(this.store.settings.data);
        await install(this.directory, [{ from, name: nameOf(oid) }]);
        return undefined;
      });
    } catch (error) {
      if (isDiskFull(error)) return DISK_FULL;
      throw error;
    }
  }
}

function nameOf(oid: string): string {
  return `${oid.slice(0, 2)}/${oid.slice(2)}`;
}

const FIND_DAMAGE = 'Find the damaged file with `git lfs fsck`, add it again, and push.';

export function wrongSize({ oid, size }: LfsObject): Refusal {
  return refusal('LFS_SIZE_MISMATCH', `The content of LFS object ${oid} is not ${size} bytes long.`, FIND_DAMAGE);
}

function wrongHash(oid: string, actual: string): Refusal {
  return refusal('LFS_HASH_MISMATCH', `The content sent as LFS object ${oid} has the hash ${actual}.`, FIND_DAMAGE);
}
