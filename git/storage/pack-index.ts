import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { ID_BYTES, type Oid } from '../../core/oid';
import { SortedIds } from './sorted-ids';

/** Something that the store should hold cannot be read, or is not what its name says. */
export class DamageError extends Error {}

const VERSION_2 = Buffer.from('ff744f6300000002', 'hex');
const CRC_BYTES = 4;
const IDS_START = VERSION_2.length + 256 * 4;

/** The ids of one pack. */
export class PackIndex extends SortedIds {
  private constructor(private readonly bytes: Buffer) {
    super(bytes.subarray(IDS_START, IDS_START + bytes.readUInt32BE(IDS_START - 4) * ID_BYTES));
  }

  static async read(stem: string): Promise<PackIndex> {
    const bytes = await readFile(`${stem}.idx`);
    const checksum = createHash('sha1').update(bytes.subarray(0, -ID_BYTES)).digest();
    const isSound = bytes.subarray(0, VERSION_2.length).equals(VERSION_2) && checksum.equals(bytes.subarray(-ID_BYTES));
    if (!isSound) throw new DamageError(`the index ${stem}.idx is damaged`);
    return new PackIndex(bytes);
  }

  /** In the pack's own order, which keeps together what is read together. Past 2 GiB the order is only roughly that. */
  override *ids(): Generator<Oid> {
    const offsetsStart = IDS_START + this.count * (ID_BYTES + CRC_BYTES);
    const keys = new BigUint64Array(this.count).map(
      (_, position) => (BigInt(this.bytes.readUInt32BE(offsetsStart + position * 4)) << 32n) | BigInt(position),
    );
    for (const key of keys.sort()) yield this.idAt(Number(key & 0xffffffffn));
  }
}
