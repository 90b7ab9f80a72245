import type { Oid } from '../oid';
import type { Result } from './checks';

/** What the planner needs to know of a check. */
export interface LineRules {
  id: string;
  batch: number;
  window: number;
  incremental: boolean;
  /** How many runs of it the live runners could have at once. */
  jobs: number;
  /** Names those runners. Checks that have the same ones share their jobs. */
  pool?: string;
}

/** One rider's place in one check's line. */
export interface Stop {
  rider: number;
  index: number;
  subject: Oid;
  result?: Result['state'];
  /** For an incremental check: the stop that the result's run began from. */
  from?: Stop;
  /** For an incremental check: the stops from which a run to this one has failed. */
  failedFrom?: (Stop | undefined)[];
  /** It has passed and, for an incremental check, so has each step that leads to it from main. */
  isProven: boolean;
  /** It must get a result of its own, and cannot lie inside a batch. */
  isNeeded: boolean;
}

/** One check's subjects, from main's through each rider's, and the choice of which to test. */
export class Line {
  private readonly stops: Stop[] = [];
  /** The index of the stop that main will be at, once the plan's groups have landed. */
  private start = 0;
  private taken = 0;
  private isClosed = false;

  constructor(readonly rules: LineRules) {}

  get hasRoom(): boolean {
    return !this.isClosed && this.taken < this.rules.window;
  }

  /** Counts a rider into the window or, if it did not fit, closes the window to those behind it. */
  take(fits: boolean): void {
    if (fits) this.taken++;
    else this.isClosed = true;
  }

  /** Moves the window on, past a rider that the next round will land or reject. */
  release(landing?: Stop): void {
    this.taken--;
    if (landing) this.start = landing.index;
  }

  /** The stop that would come next. It is on the line only after `add`. */
  stopFor(rider: number, step: { before: Oid; subject: Oid; results: Result[] }): Stop {
    const { stops } = this;
    if (stops.length === 0) {
      stops.push({ rider: 0, index: 0, subject: step.before, result: 'passed', isProven: true, isNeeded: false });
    }
    const known = step.results.flatMap(({ state, before }) => {
      const from = before === null ? undefined : stops.slice(this.start).findLast(({ subject }) => subject === before);
      return before === null || from ? [{ result: state, from }] : [];
    });
    const best =
      known.find(({ result, from }) => result === 'passed' && from?.isProven) ??
      known.find(({ result, from }) => result === 'failed' && from === stops.at(-1)) ??
      (['passed', 'running', 'failed', 'queued'] as const).flatMap((state) =>
        known.filter((one) => one.result === state),
      )[0];
    const isProven = best?.result === 'passed' && (best.from?.isProven ?? true);
    const failedFrom = known.filter(({ result }) => result === 'failed').map(({ from }) => from);
    return { rider, index: stops.length, subject: step.subject, ...best, failedFrom, isProven, isNeeded: false };
  }

  add(stop: Stop): void {
    this.stops.push(stop);
    if (stop.from && stop.result !== 'failed' && stop.result !== 'queued') stop.from.isNeeded = true;
  }

  /** Whether a failure at the next stop is taken to be its rider's own, until one ahead fails too. */
  blames({ result, from }: Stop): boolean {
    const last = this.stops.at(-1);
    if (result !== 'failed' || (from ?? last) !== last) return false;
    return this.rules.batch === 1 || (last?.result !== undefined && last.result !== 'failed');
  }

  /** Whether all the riders up to this stop may land together: it has passed, and no batch among them is too long. */
  isProvenUpTo(end: Stop): boolean {
    let inside = 0;
    for (const { isProven } of this.stops.slice(this.start + 1, end.index + 1)) {
      inside = isProven ? 0 : inside + 1;
      if (inside === this.rules.batch) return false;
    }
    return end.isProven;
  }

  /** How many riders within the window have yet to land. */
  get length(): number {
    return Math.max(0, this.stops.length - this.start - 1);
  }

  /** Marks the stops to test with this many jobs, and gives their riders if this check makes batches. */
  endsOfBatches(jobs: number): number[] {
    const open = this.stops.slice(this.start + 1);
    const ends = this.rules.batch === 1 ? open : this.chooseEnds(open, jobs);
    for (const stop of open) stop.isNeeded = ends.includes(stop);
    return this.rules.batch === 1 ? [] : ends.map(({ rider }) => rider);
  }

  wantedRuns(): { check: string; subject: Oid; before: Oid | null; riders: number[] }[] {
    const { id: check, incremental } = this.rules;
    let last = this.stops[this.start] as Stop;
    return this.stops.slice(this.start + 1).flatMap((stop) => {
      if (!stop.isNeeded) return [];
      const from = (stop.result === 'running' && stop.from) || last;
      last = stop;
      if (stop.result === 'passed' || stop.failedFrom?.includes(incremental ? from : undefined)) return [];
      const riders = this.stops.slice(from.index + 1, stop.index + 1).map(({ rider }) => rider);
      return [{ check, subject: stop.subject, before: incremental ? from.subject : null, riders }];
    });
  }

  /** Keeps the runs that have begun, and shares out what lies behind them among the free runners. */
  private chooseEnds(open: Stop[], jobs: number): Stop[] {
    const { batch } = this.rules;
    const ends: Stop[] = [];
    let gap: Stop[] = [];
    let awaited = 0;
    for (const stop of open) {
      // Whatever is behind a failure holds the culprit too, so it is not worth testing.
      if (stop.result === 'failed') return [...ends, ...(awaited > 0 ? [] : divide(gap, stop, jobs))];
      gap.push(stop);
      if (!stop.isNeeded && stop.result !== 'running' && stop.result !== 'passed') continue;
      ends.push(...everyNth(gap, batch));
      gap = [];
      if (stop.result !== 'passed') awaited++;
    }
    return [...ends, ...everyNth(gap, Math.min(batch, Math.ceil(gap.length / Math.max(1, jobs - awaited))))];
  }
}

/** Halves the riders before a failure to find the culprit, or cuts them finer if there are runners for that. */
function divide(suspects: Stop[], failed: Stop, jobs: number): Stop[] {
  // An incremental run that failed for a whole batch is run again for its last rider alone.
  if (suspects.length === 0) return [failed];
  const cuts = Math.min(suspects.length, jobs);
  const size = (suspects.length + 1) / (cuts + 1);
  return Array.from({ length: cuts }, (_, cut) => suspects[Math.round((cut + 1) * size) - 1] as Stop);
}

/** Each nth item, and the last. */
function everyNth<Item>(items: Item[], n: number): Item[] {
  return items.filter((_, index) => (index + 1) % n === 0 || index === items.length - 1);
}
