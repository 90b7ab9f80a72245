import type { GitObject, ObjectReader } from './object';
import type { Oid } from '../core/oid';

/**
 * What one walk through trees may cost under the write lock: about 500 small trees, 25 MB of large ones, or 10,000
 * changed entries. It counts work and not time, so every process agrees on whether a change is too large.
 */
const UNITS_UNDER_LOCK = 50_000;
const UNITS_PER_OBJECT = 100;
const BYTES_PER_UNIT = 512;
const UNITS_PER_ENTRY = 5;

class OverBudget extends Error {}

/** Reads objects, and ends the walk that uses it once that has cost too much, or its signal fires. */
export class Budget implements ObjectReader {
  constructor(
    private readonly objects: ObjectReader,
    private units = Infinity,
    private readonly signal?: AbortSignal,
  ) {}

  async read(id: Oid): Promise<GitObject | undefined> {
    this.signal?.throwIfAborted();
    const object = await this.objects.read(id);
    this.spend(UNITS_PER_OBJECT + (object?.body.length ?? 0) / BYTES_PER_UNIT);
    return object;
  }

  spend(units: number): void {
    this.units -= units;
    if (this.units < 0) throw new OverBudget();
  }

  /** A filter for `diffTrees` that keeps every changed entry, and pays for it. */
  readonly everyEntry = (): boolean => {
    this.spend(UNITS_PER_ENTRY);
    return true;
  };
}

/** Gives what the walk gives, or undefined if it is too much work to do under the write lock. */
export async function ifSmall<T>(objects: ObjectReader, walk: (budget: Budget) => Promise<T>): Promise<T | undefined> {
  try {
    return await walk(new Budget(objects, UNITS_UNDER_LOCK));
  } catch (error) {
    if (error instanceof OverBudget) return undefined;
    throw error;
  }
}
