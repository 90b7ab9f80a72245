/** What the object store holds. */
export interface StoreSize {
  looseObjects: number;
  packs: number;
  bytes: number;
}

export interface RepackOptions {
  /** Packs loose objects however few they are. */
  force?: boolean;
}

export interface RepackReport {
  packedObjects: number;
  mergedPacks: number;
  /** Scratch directories and unfinished files that crashed processes left. */
  clearedLeftovers: number;
}

export interface GcOptions {
  graceSeconds?: number;
  dryRun?: boolean;
  /** Who asked, if the schedule did not. */
  actor?: string;
}

/** In a dry run, `removed` means would be removed. */
export interface GcReport {
  dryRun: boolean;
  graceSeconds: number;
  reachableObjects: number;
  /** No ref reaches these, but they are within the grace or in use. */
  sparedObjects: number;
  removedObjects: number;
  removedBytes: number;
}

const FACTOR = 2;

/**
 * The fewest small packs to merge so that each pack is at least twice as large as all smaller ones together.
 * The number of packs, and the number of times that a byte is copied, then grow only with the logarithm of the store.
 */
export function packsToMerge<Pack extends { bytes: number }>(packs: Pack[]): Pack[] {
  const bySize = [...packs].sort((a, b) => a.bytes - b.bytes);
  let [count, smaller] = [0, 0];
  for (const [index, { bytes }] of bySize.entries()) {
    if (bytes < FACTOR * smaller) count = index + 1;
    smaller += bytes;
  }
  return bySize.slice(0, count);
}
