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
