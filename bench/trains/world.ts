import { createHash } from 'node:crypto';
import type { LineRules } from '../../core/trains/line';

/** A check that governs some of the monorepo's areas. */
export interface ModelCheck extends LineRules {
  areas: number[];
  retries: number;
}

/** One head of one proposal. An amend makes another. */
export interface ModelChange {
  id: number;
  areas: number[];
  /** Any tree that holds it fails. */
  isBad: boolean;
  /** A tree that holds both fails, though each passes alone. */
  breaksWith?: ModelChange;
  conflictsWith?: ModelChange;
  parent?: ModelChange;
}

/** Stands for a tree of the root: main as it was at some time, and the changes merged into that. */
export class ModelTree {
  private constructor(
    private readonly landed: Map<ModelChange, number>,
    private readonly landedCount: number,
    private readonly merged: ModelChange[],
    /** For each area, a digest of the changes to it, in any order. */
    private readonly digests: number[],
  ) {}

  static empty(areas: number): ModelTree {
    return new ModelTree(new Map(), 0, [], Array<number>(areas).fill(0));
  }

  get id(): string {
    return this.digests.join('-');
  }

  has(change: ModelChange | undefined): boolean {
    return (
      change !== undefined && (this.merged.includes(change) || (this.landed.get(change) ?? Infinity) < this.landedCount)
    );
  }

  with(change: ModelChange): ModelTree {
    const digests = this.digests.map((digest, area) =>
      change.areas.includes(area) ? (digest + weightOf(change)) % 2 ** 48 : digest,
    );
    return new ModelTree(this.landed, this.landedCount, [...this.merged, change], digests);
  }

  /** The same tree, as main. */
  land(): ModelTree {
    for (const change of this.merged) this.landed.set(change, this.landed.size);
    return new ModelTree(this.landed, this.landed.size, [], this.digests);
  }

  subjectOf({ areas }: ModelCheck): string {
    return areas.map((area) => this.digests[area]).join('-');
  }

  /** Whether an honest run of the check fails. Main never does, since nothing lands on it without a pass. */
  fails(check: ModelCheck): boolean {
    const seen = this.merged.filter((change) => governs(check, change));
    const clash = (other?: ModelChange): boolean => other !== undefined && this.has(other) && governs(check, other);
    return seen.some(({ isBad, breaksWith }) => isBad || clash(breaksWith));
  }
}

export function governs(check: ModelCheck, change: ModelChange): boolean {
  return check.areas.some((area) => change.areas.includes(area));
}

const weights: number[] = [];

/** Spreads ids over 48 bits, so that different sets of changes have different sums. */
function weightOf({ id }: ModelChange): number {
  return (weights[id] ??= createHash('sha256').update(String(id)).digest().readUIntBE(0, 6));
}
