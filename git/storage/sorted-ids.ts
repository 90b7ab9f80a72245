import { ID_BYTES, type Oid } from '../../core/oid';

/** Object ids in rising order. They stay as bytes: a set of millions of strings would take five times the memory. */
export class SortedIds {
  readonly count: number;

  constructor(private readonly table: Buffer) {
    this.count = table.length / ID_BYTES;
  }

  idAt(position: number): Oid {
    return this.table.toString('hex', position * ID_BYTES, (position + 1) * ID_BYTES);
  }

  *ids(): Generator<Oid> {
    for (let position = 0; position < this.count; position++) yield this.idAt(position);
  }

  positionOf(id: Oid): number | undefined {
    const lead = Number.parseInt(id.slice(0, 8), 16);
    for (let low = 0, high = this.count; low < high;) {
      const middle = (low + high) >>> 1;
      // The first four bytes nearly always decide, and need no string.
      const leadThere = this.table.readUInt32BE(middle * ID_BYTES);
      if (leadThere === lead && this.idAt(middle) === id) return middle;
      if (leadThere === lead ? this.idAt(middle) < id : leadThere < lead) low = middle + 1;
      else high = middle;
    }
    return undefined;
  }

  has(id: Oid): boolean {
    return this.positionOf(id) !== undefined;
  }
}
