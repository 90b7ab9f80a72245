import type { Result } from '../../core/trains/checks';
import {
  planTrains,
  type Plan,
  type Prediction,
  type Question,
  type Rider,
  type WantedRun,
} from '../../core/trains/planner';
import { afterTry, type RunProgress, type TryEnd } from '../../core/trains/runs';
import { governs, ModelTree, type ModelChange, type ModelCheck } from './world';

export interface Conditions {
  areas: number;
  checks: ModelCheck[];
  /** Runs that can go on at once. */
  jobs: number;
  /** How long a try takes, and whether it is an honest one. */
  nextTry(): { seconds: number; fate: 'honest' | 'flake' | 'lost' };
  /** From a plan to the round that decides its groups. */
  roundSeconds: number;
  planner?: typeof planTrains;
}

export type Ending = 'landed' | 'failed' | 'conflict' | 'withdrawn';

export interface ModelRider extends Rider {
  change: ModelChange;
  checks: ModelCheck[];
  /** It has stood aside, or waited for its parent, so others may have passed it. */
  madeWay: boolean;
  onEnd(ending: Ending): void;
}

export interface ModelRun extends Omit<WantedRun, 'check'>, RunProgress {
  check: ModelCheck;
  fails: boolean;
  /** Tells a try from those that were cancelled or lost. */
  try: number;
}

/** Is shown each decision before it takes effect. The simulated round does whatever the plan says. */
export interface Witness {
  landing(group: ModelRider[], train: Simulation): void;
  rejection(rider: ModelRider, ending: Ending, train: Simulation): void;
}

/** The real planner, with simulated time, trees, runners and rounds. */
export class Simulation {
  now = 0;
  tries = 0;
  main: ModelTree;
  riders: ModelRider[] = [];
  /** By check and subject. */
  private readonly runs = new Map<string, ModelRun[]>();
  private live: ModelRun[] = [];
  private readonly agenda: { at: number; act: () => void }[] = [];
  private isRoundDue = false;

  constructor(
    private readonly conditions: Conditions,
    private readonly witness?: Witness,
  ) {
    this.main = ModelTree.empty(conditions.areas);
  }

  after(seconds: number, act: () => void): void {
    const at = this.now + seconds;
    this.agenda.splice(this.agenda.findLastIndex((one) => one.at <= at) + 1, 0, { at, act });
  }

  board(change: ModelChange, onEnd: ModelRider['onEnd'], alone = false): void {
    const checks = this.conditions.checks.filter((check) => governs(check, change));
    this.riders.push({ id: change.id, change, checks, madeWay: false, onEnd, alone });
  }

  /** Takes a rider off, and those that are stacked on it unless it has landed. */
  end(change: ModelChange, ending: Ending): void {
    const rider = this.riders.find((one) => one.change === change);
    this.riders = this.riders.filter((one) => one !== rider);
    rider?.onEnd(ending);
    if (ending === 'landed' || !rider) return;
    for (const child of this.riders.filter((one) => one.change.parent === change)) this.end(child.change, 'withdrawn');
  }

  runsOf(check: ModelCheck, subject: string): ModelRun[] {
    return this.runs.get(`${check.id} ${subject}`) ?? [];
  }

  /** Goes on until nothing is left to happen, or the time is up. */
  play(untilSeconds: number): void {
    for (let next = this.agenda[0]; next && next.at <= untilSeconds; next = this.agenda[0]) {
      this.now = next.at;
      while (this.agenda[0]?.at === this.now) this.agenda.shift()?.act();
      this.replan();
    }
  }

  private replan(): void {
    for (const rider of this.riders) rider.parent = this.main.has(rider.change.parent) ? null : rider.change.parent?.id;
    const trees = new Map([[this.main.id, this.main]]);
    const failing = new Set<string>();
    const planner = (this.conditions.planner ?? planTrains)(this.main.id, this.riders);
    let step = planner.next();
    while (!step.done) step = planner.next(this.predict(step.value, trees, failing));
    this.dispatch(step.value, failing);
    this.decide(step.value);
  }

  private predict(
    { root, rider, ahead }: Question<ModelRider>,
    trees: Map<string, ModelTree>,
    failing: Set<string>,
  ): Prediction {
    const { change, checks } = rider;
    const before = trees.get(root) as ModelTree;
    if (before.has(change.conflictsWith))
      return { conflictsWith: ahead.find((one) => one.change === change.conflictsWith)?.id ?? null };
    const tree = before.with(change);
    trees.set(tree.id, tree);
    const steps = checks.map((check) => {
      const subject = tree.subjectOf(check);
      if (tree.fails(check)) failing.add(`${check.id} ${subject}`);
      const results = this.runsOf(check, subject).filter((run): run is ModelRun & Result => run.state !== 'cancelled');
      return { before: before.subjectOf(check), subject, results };
    });
    return { root: tree.id, steps };
  }

  /** Cancels the runs that are not wanted, queues those that are, and gives free runners the first in line. */
  private dispatch(plan: Plan, failing: Set<string>): void {
    const wanted = [...new Set(plan.runs.map((one) => this.runFor(one, failing)))];
    for (const run of this.live)
      if (!wanted.includes(run) && ['queued', 'running'].includes(run.state)) run.state = 'cancelled';
    const places = new Map(this.riders.map(({ id }, place) => [id, place]));
    const rankOf = ({ riders }: ModelRun): number => places.get(riders.at(-1) ?? 0) ?? 0;
    this.live = wanted.sort((a, b) => rankOf(a) - rankOf(b));
    const free = this.conditions.jobs - wanted.filter(({ state }) => state === 'running').length;
    for (const run of wanted.filter(({ state }) => state === 'queued').slice(0, free)) this.begin(run);
  }

  private runFor(wanted: WantedRun, failing: Set<string>): ModelRun {
    const check = this.conditions.checks.find(({ id }) => id === wanted.check) as ModelCheck;
    const key = `${check.id} ${wanted.subject}`;
    const known = this.runsOf(check, wanted.subject).find(({ before }) => before === wanted.before);
    if (known?.state === 'passed' || known?.state === 'failed')
      throw new Error(`the plan wants ${key}, which has ended`);
    if (known)
      return Object.assign(known, { riders: wanted.riders }, known.state === 'cancelled' && { state: 'queued' });
    const progress = {
      state: 'queued' as const,
      failures: 0,
      losses: 0,
      isHalted: false,
      exitCode: null,
      reason: null,
    };
    const run = { ...wanted, ...progress, check, retries: check.retries, fails: failing.has(key), try: 0 };
    this.runs.set(key, [...this.runsOf(check, wanted.subject), run]);
    return run;
  }

  private begin(run: ModelRun): void {
    const { seconds, fate } = this.conditions.nextTry();
    const thisTry = ++run.try;
    run.state = 'running';
    this.tries++;
    const end: TryEnd =
      fate === 'lost' ? { outcome: fate } : { outcome: 'exited', exitCode: Number(run.fails || fate === 'flake') };
    this.after(seconds, () => {
      if (run.state === 'running' && run.try === thisTry) Object.assign(run, afterTry(run, end, Infinity));
    });
  }

  private decide({ groups, standings }: Plan): void {
    for (const rider of this.riders) {
      const standing = standings.get(rider.id);
      if (standing?.state === 'conflict' || rider.parent) rider.madeWay = true;
      if (standing?.state === 'conflict' && standing.conflictsWith === null)
        this.after(0, () => this.reject(rider, 'conflict'));
    }
    if (this.isRoundDue || groups.length === 0) return;
    const row = groups.map((ids) =>
      this.riders.filter(({ id }) => ids.includes(id)).sort((a, b) => ids.indexOf(a.id) - ids.indexOf(b.id)),
    );
    this.isRoundDue = true;
    this.after(this.conditions.roundSeconds, () => {
      this.isRoundDue = false;
      // A member may have been amended meanwhile, and then the rest of the row is out of date.
      for (const group of row) {
        const [first] = group;
        if (!first || !group.every((rider) => this.riders.includes(rider))) return;
        if (standings.get(first.id)?.state === 'failed') this.reject(first, 'failed');
        else this.land(group);
      }
    });
  }

  private land(group: ModelRider[]): void {
    this.witness?.landing(group, this);
    this.main = group.reduce((tree, { change }) => tree.with(change), this.main).land();
    for (const { change } of group) this.end(change, 'landed');
  }

  private reject(rider: ModelRider, ending: Ending): void {
    if (!this.riders.includes(rider)) return;
    this.witness?.rejection(rider, ending, this);
    this.end(rider.change, ending);
  }
}
