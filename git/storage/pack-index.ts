import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import type { Oid } from '../../core/oid';

/** Something that the store should hold cannot be read, or is not what its name says. */
export class DamageError extends Error {}

const VERSION_2 = Buffer.from('ff744f6300000002', 'hex');
const ID_BYTES = 20;
const CRC_BYTES = 4;
const IDS_START = VERSION_2.length + 256 * 4;

/** The sorted ids of one pack. They stay as bytes: a set of millions of strings would take five times the memory. */
export class PackIndex {
  readonly count: number;

  private constructor(private readonly bytes: Buffer) {
    this.count = this.countBelow(256);
  }

  static async read(stem: string): Promise<PackIndex> {
    const bytes = await readFile(`${stem}.idx`);
    const checksum = createHash('sha1').update(bytes.subarray(0, -ID_BYTES)).digest();
    const isSound = bytes.subarray(0, VERSION_2.length).equals(VERSION_2) && checksum.equals(bytes.subarray(-ID_BYTES));
    if (!isSound) throw new DamageError(`the index ${stem}.idx is damaged`);
    return new PackIndex(bytes);
  }

  idAt(position: number): Oid {
    const start = IDS_START + position * ID_BYTES;
    return this.bytes.toString('hex', start, start + ID_BYTES);
  }

  /** In the pack's own order, which keeps together what is read together. Past 2 GiB the order is only roughly that. */
  *ids(): Generator<Oid> {
    const offsetsStart = IDS_START + this.count * (ID_BYTES + CRC_BYTES);
    const keys = new BigUint64Array(this.count).map(
      (_, position) => (BigInt(this.bytes.readUInt32BE(offsetsStart + position * 4)) << 32n) | BigInt(position),
    );
    for (const key of keys.sort()) yield this.idAt(Number(key & 0xffffffffn));
  }

  positionOf(id: Oid): number | undefined {
    const firstByte = Number.parseInt(id.slice(0, 2), 16);
    for (let low = this.countBelow(firstByte), high = this.countBelow(firstByte + 1); low < high;) {
      const middle = (low + high) >>> 1;
      const found = this.idAt(middle);
      if (found === id) return middle;
      if (found < id) low = middle + 1;
      else high = middle;
    }
    return undefined;
  }

  has(id: Oid): boolean {
    return this.positionOf(id) !== undefined;
  }

  private countBelow(firstByte: number): number {
    return firstByte === 0 ? 0 : this.bytes.readUInt32BE(VERSION_2.length + (firstByte - 1) * 4);
  }
}
