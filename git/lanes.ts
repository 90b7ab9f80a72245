import { availableParallelism } from 'node:os';
import type { Limits } from '../runtime/settings';
import { COURTESY_MS, Turns, type TurnRules } from '../runtime/turns';

/**
 * Run each git process in one of these. Each kind of work has room of its own, so that long work holds up no short work.
 * A pack's turn comes before the GC lock, so whoever holds that lock may wait only for `reads` or `short`.
 */
export type Lanes = {
  /** Clones, large packs and fsck. */
  long: Turns;
  /** Fetches into a clone, diffs and files. */
  reads: Turns;
  /** Merges and walks of history. */
  short: Turns;
  smallPacks: Turns;
  /** Searches, blames and paged diffs, which a request can make as costly as it likes. */
  scans: Turns;
};

export function createLanes({ gitProcesses, turnSeconds: waitSeconds }: Limits): Lanes {
  const few = Math.min(gitProcesses, 2 * availableParallelism());
  const lane = (name: string, rules?: Partial<TurnRules>): Turns =>
    new Turns({ name, atOnce: few, spare: Math.floor(few / 4), waitSeconds, ...rules });
  const quarter = Math.floor(gitProcesses / 4);
  return {
    long: lane('clones and large packs', { atOnce: gitProcesses - quarter, spare: quarter }),
    reads: lane('fetches, diffs and files'),
    short: lane('merges and logs'),
    smallPacks: lane('small packs', { courtesyMs: COURTESY_MS }),
    scans: lane('searches and blames', { atOnce: Math.ceil(few / 2), spare: Math.ceil(few / 2) }),
  };
}
