import type { Oid } from '../oid';
import type { Result } from './checks';
import { Line, type LineRules, type Stop } from './line';

/** A proposal that lacks nothing but checks that have trains. */
export interface Rider {
  id: number;
  checks: LineRules[];
  /** The proposal that it is stacked on, until that has landed. */
  parent?: number | null;
  /** A round could not land it inside a batch, so it is in none. */
  alone?: boolean;
}

/** What would the root be, with this rider's change merged into `root`? */
export interface Question<R extends Rider> {
  root: Oid;
  rider: R;
  /** The riders whose changes are in `root` and not yet on main, in order. */
  ahead: R[];
}

/** `steps` has an item for each of the rider's checks. A rider that conflicts with main itself conflicts with null. */
export type Prediction =
  { root: Oid; steps: { before: Oid; subject: Oid; results: Result[] }[] } | { conflictsWith: number | null };

/** Where a rider stands. One that has no standing is beyond the window, and nothing is predicted for it yet. */
export type Standing =
  | { state: 'parent' }
  | { state: 'conflict'; conflictsWith: number | null }
  /** `failed` is provisional: the fault may be with one ahead. `ready` is in one of the plan's groups. */
  | { state: 'testing' | 'failed' | 'ready'; subjects: Record<string, Oid> };

export interface WantedRun {
  check: string;
  subject: Oid;
  /** For an incremental check. */
  before: Oid | null;
  /** The riders that it tests, in order. The subject is the last one's. */
  riders: number[];
}

export interface Plan {
  /** Any other run that is queued or running is of no use. */
  runs: WantedRun[];
  /** For a round to decide, in order. A group lands whole or not at all, and a rider that has failed is alone in its. */
  groups: number[][];
  standings: Map<number, Standing>;
}

/** A rider that has a predicted root. */
interface Seat {
  rider: Rider;
  stops: Map<Line, Stop>;
  /** The seats that must be decided before it or with it, because they share a check, directly or through another. */
  ahead: Seat[];
  /** Its check failed, so those behind are predicted without it. */
  isBlamed: boolean;
  isReady: boolean;
  position: number;
}

/** Keeps the round that lands a plan's groups short. One group may be larger. */
const MOST_READY = 32;

/**
 * Decides which trees to test, and which riders a round should look at. It reads nothing and changes nothing: it yields
 * a question for each prediction that it needs. It decides no verdict, so a wrong plan costs only time.
 */
export function* planTrains<R extends Rider>(main: Oid, boarded: R[]): Generator<Question<R>, Plan, Prediction> {
  const train = new Train();
  const ahead: R[] = [];
  let root = main;
  for (const rider of parentsFirst(boarded)) {
    if (!train.admits(rider)) continue;
    const predicted = yield { root, rider, ahead };
    if ('conflictsWith' in predicted) {
      train.standings.set(rider.id, { state: 'conflict', conflictsWith: predicted.conflictsWith });
    } else if (!train.seat(rider, predicted.steps).isBlamed) {
      root = predicted.root;
      ahead.push(rider);
    }
  }
  return { runs: train.wantedRuns(), groups: train.groups, standings: train.standings };
}

/** Keeps the order of boarding, except that a rider which boarded before its parent comes just after that. */
export function parentsFirst<R extends Pick<Rider, 'id' | 'parent'>>(boarded: R[]): R[] {
  const toCome = new Set(boarded.map(({ id }) => id));
  const children = new Map<number, R[]>();
  const ordered: R[] = [];
  for (const rider of boarded) {
    if (rider.parent && toCome.has(rider.parent)) {
      children.set(rider.parent, [...(children.get(rider.parent) ?? []), rider]);
      continue;
    }
    const family = [rider];
    for (const { id } of family) {
      toCome.delete(id);
      family.push(...(children.get(id) ?? []));
    }
    ordered.push(...family);
  }
  return ordered;
}

/** A plan, as it is built from the front backwards. */
class Train {
  readonly groups: number[][] = [];
  readonly standings = new Map<number, Standing>();
  private readonly seats = new Map<number, Seat>();
  private readonly beyondWindow = new Set<number>();
  private readonly lines = new Map<string, Line>();
  private readonly lastSeats = new Map<Line, Seat>();
  private readyCount = 0;

  /** Whether a rider gets a prediction. One that is beyond a window keeps all that share a check with it behind it. */
  admits({ id, checks, parent }: Rider): boolean {
    const lines = checks.map((rules) => this.lineOf(rules));
    if (parent && !this.beyondWindow.has(parent) && (this.seats.get(parent)?.isBlamed ?? true)) {
      this.standings.set(id, { state: 'parent' });
      return false;
    }
    const fits = !(parent && this.beyondWindow.has(parent)) && lines.every((line) => line.hasRoom);
    for (const line of lines) line.take(fits);
    if (!fits) this.beyondWindow.add(id);
    return fits;
  }

  seat(rider: Rider, steps: Extract<Prediction, { root: Oid }>['steps']): Seat {
    const lines = rider.checks.map((rules) => this.lineOf(rules));
    const stops = new Map(lines.map((line, index) => [line, line.stopFor(rider.id, steps[index] as Step)]));
    const nearest = [...lines.map((line) => this.lastSeats.get(line)), this.seats.get(rider.parent ?? 0)];
    const ahead = [...new Set(nearest.flatMap((other) => (other ? [...other.ahead, other] : [])))]
      .filter(({ isReady }) => !isReady)
      .sort((a, b) => a.position - b.position);
    const isBlamed = [...stops].some(([line, stop]) => line.blames(stop));
    const seat = { rider, stops, ahead, isBlamed, isReady: false, position: this.seats.size };

    this.seats.set(rider.id, seat);
    for (const [line, stop] of stops) {
      this.lastSeats.set(line, seat);
      if (!isBlamed) line.add(stop);
    }
    this.show(seat, isBlamed ? 'failed' : 'testing');
    const group = [...ahead, seat];
    if (this.readyCount < MOST_READY && (isBlamed ? ahead.length === 0 : mayLand(group))) this.makeReady(group);
    return seat;
  }

  wantedRuns(): WantedRun[] {
    const waiting = [...this.seats.values()].filter(({ isReady }) => !isReady);
    // Such a rider is decided only once those ahead have landed, so no batch may reach past it.
    for (const seat of waiting) if (seat.isBlamed || seat.rider.alone) needPassFor(seat.ahead);
    for (const seat of waiting) if (seat.rider.alone) needPassFor([seat]);
    const lines = [...this.lines.values()];
    // A batch lands only when all the checks of its members have passed on the same last tree.
    for (const id of lines.flatMap((line) => line.endsOfBatches(shareOfJobs(line, lines)))) {
      const seat = this.seats.get(id) as Seat;
      needPassFor([...seat.ahead, seat]);
    }
    return lines.flatMap((line) => line.wantedRuns());
  }

  private makeReady(group: Seat[]): void {
    this.groups.push(group.map(({ rider }) => rider.id));
    this.readyCount += group.length;
    for (const seat of group) {
      seat.isReady = true;
      if (!seat.isBlamed) this.show(seat, 'ready');
      for (const [line, stop] of seat.stops) line.release(seat.isBlamed ? undefined : stop);
    }
  }

  private show({ rider, stops }: Seat, state: 'testing' | 'failed' | 'ready'): void {
    const subjects = Object.fromEntries([...stops].map(([line, { subject }]) => [line.rules.id, subject]));
    this.standings.set(rider.id, { state, subjects });
  }

  private lineOf(rules: LineRules): Line {
    const line = this.lines.get(rules.id) ?? new Line(rules);
    this.lines.set(rules.id, line);
    return line;
  }
}

type Step = Parameters<Line['stopFor']>[1];

/** For each check of these seats, the subject that it has once they have all landed. */
function lastStopsOf(group: Seat[]): [Line, Stop][] {
  return [...new Map(group.flatMap(({ stops, isBlamed, isReady }) => (isBlamed || isReady ? [] : [...stops])))];
}

/** Trains that have the same runners get their jobs in proportion to their lengths, and at least one each. */
function shareOfJobs({ rules: { jobs, pool }, length }: Line, lines: Line[]): number {
  const all = lines.reduce((sum, other) => sum + (other.rules.pool === pool ? other.length : 0), 0);
  return Math.max(1, Math.floor((jobs * length) / Math.max(1, all)));
}

function needPassFor(group: Seat[]): void {
  for (const [, stop] of lastStopsOf(group)) stop.isNeeded = true;
}

function mayLand(group: Seat[]): boolean {
  const isBarred = group.some(({ isBlamed, rider }) => isBlamed || (rider.alone && group.length > 1));
  return !isBarred && lastStopsOf(group).every(([line, stop]) => line.isProvenUpTo(stop));
}
