import { createHash } from 'node:crypto';
import { Readable } from 'node:stream';
import { LONGEST_POINTER_BYTES, parsePointer, pointerTo, type LfsObject } from '../../core/lfs';
import { cannotPurge, REMOVED, type Leak } from '../../core/purge';
import { RefusedError } from '../../core/refusal';
import { LfsStore } from '../lfs-store';
import type { ObjectStore } from '../store';

type Content = AsyncIterable<Buffer>;

/** Makes a clean copy of each LFS object that holds the leak. It reads a piece at a time, since one can be of any size. */
export class LargeFiles {
  /** The copies, by the oids of the objects that they replace. */
  readonly replaced = new Map<string, LfsObject>();
  private readonly searched = new Set<string>();
  private readonly lfs: LfsStore;

  constructor(
    store: ObjectStore,
    private readonly order: { leak: Leak; dryRun: boolean; signal: AbortSignal; progress(text: string): void },
  ) {
    this.lfs = new LfsStore(store);
  }

  /** Goes through the objects that have been uploaded since it was last asked. */
  async search(): Promise<void> {
    const { leak, signal } = this.order;
    for (const oid of (await this.lfs.list()).filter((one) => !this.searched.has(one))) {
      signal.throwIfAborted();
      this.order.progress(`searched ${this.searched.size} LFS objects`);
      if (await holds(this.lfs.read(oid), leak)) await this.replace(oid, () => without(this.lfs.read(oid), leak));
      this.searched.add(oid);
    }
  }

  /** If this file is a pointer, the whole content that it stands for goes. */
  async takeWhole(file: Buffer): Promise<void> {
    const oid = oidIn(file);
    if (oid !== undefined) await this.replace(oid, () => Readable.from([Buffer.from(`${REMOVED}\n`)]));
  }

  /** What takes the place of a file that points at a replaced object. */
  repoint(file: Buffer): Buffer | undefined {
    const copy = this.replaced.size > 0 ? this.replaced.get(oidIn(file) ?? '') : undefined;
    return copy && Buffer.from(pointerTo(copy));
  }

  async deleteReplaced(): Promise<void> {
    for (const oid of this.replaced.keys()) await this.lfs.delete(oid);
  }

  private async replace(oid: string, clean: () => Content): Promise<void> {
    if (await holds(clean(), this.order.leak)) throw new RefusedError(cannotPurge(`${REMOVED} itself`));
    const hash = createHash('sha256');
    let size = 0;
    for await (const piece of clean()) {
      hash.update(piece);
      size += piece.length;
    }
    const copy = { oid: hash.digest('hex'), size };
    const refused = this.order.dryRun ? undefined : await this.lfs.write(copy, clean());
    if (refused) throw new RefusedError(refused);
    if (copy.oid !== oid) this.replaced.set(oid, copy);
  }
}

function oidIn(file: Buffer): string | undefined {
  return file.length <= LONGEST_POINTER_BYTES ? parsePointer(file.toString('latin1'))?.oid : undefined;
}

async function holds(content: Content, leak: Leak): Promise<boolean> {
  let tail: Buffer = Buffer.alloc(0);
  for await (const piece of content) {
    const joined = Buffer.concat([tail, piece]);
    if (leak.isIn(joined)) return true;
    tail = joined.subarray(Math.max(0, joined.length - leak.span));
  }
  return false;
}

/** The end of each piece is held back, since the text may go on in the next. */
async function* without(content: Content, leak: Leak): AsyncGenerator<Buffer> {
  let tail: Buffer = Buffer.alloc(0);
  for await (const piece of content) {
    const clean = leak.removeFromBytes(Buffer.concat([tail, piece]));
    tail = clean.subarray(Math.max(0, clean.length - leak.span));
    yield clean.subarray(0, clean.length - tail.length);
  }
  yield tail;
}
