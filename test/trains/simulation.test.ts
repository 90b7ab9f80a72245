import { Random } from '../../bench/support/random';
import { Simulation } from '../../bench/trains/simulation';
import { governs } from '../../bench/trains/world';
import { planTrains } from '../../core/trains/planner';

const SEEDS = Array.from({ length: 150 }, (_, index) => index + 1);
const AREAS = 4;

/** Judges each decision by the runs that there have been, and knows nothing of how the plan was made. */
const witness = {
  landing(group, train) {
    const trees = [train.main];
    for (const { change } of group) {
      const tree = trees.at(-1);
      if (tree.has(change.conflictsWith) || (change.parent && !tree.has(change.parent)))
        throw new Error('it cannot merge');
      trees.push(tree.with(change));
    }
    for (const check of new Set(group.flatMap(({ checks }) => checks))) {
      const subjects = [...new Set(trees.map((tree) => tree.subjectOf(check)))];
      const hasPass = (to) =>
        to === 0 ||
        train.runsOf(check, subjects[to]).some(({ state, before }) => {
          const from = subjects.indexOf(before);
          return state === 'passed' && (!check.incremental || (from >= 0 && from < to && hasPass(from)));
        });
      if (!hasPass(subjects.length - 1)) throw new Error('it landed with no pass on its tree');
      const passes = subjects.map((_, index) => (hasPass(index) ? '|' : '.')).join('');
      if (passes.includes('.'.repeat(check.batch))) throw new Error('its batch is too long');
    }
    for (const rider of group) {
      const passed = train.riders.slice(0, train.riders.indexOf(rider)).filter((one) => !group.includes(one));
      if (passed.some((one) => !one.madeWay && one.checks.some((check) => governs(check, rider.change))))
        throw new Error('it overtook a rider');
    }
  },
  rejection({ change, checks }, ending, train) {
    const tree = train.main.with(change);
    const hasFailed = (check) =>
      train
        .runsOf(check, tree.subjectOf(check))
        .some(
          ({ state, before }) => state === 'failed' && (!check.incremental || before === train.main.subjectOf(check)),
        );
    const isOwnFault = ending === 'conflict' ? train.main.has(change.conflictsWith) : checks.some(hasFailed);
    if (!isOwnFault) throw new Error("it was rejected for another's fault");
  },
};

function story(seed: number, planner = planTrains) {
  const random = new Random(seed);
  const below = (count) => random.between(0, count - 1);
  const chance = (share) => random.fraction() < share;
  const someAreas = () => [...new Set([below(AREAS), ...(chance(0.3) ? [below(AREAS)] : [])])];
  const jobs = random.pick([1, 2, 3, 8, 40]);
  const flakes = random.pick([0, 0, 0.1]);
  const checks = Array.from({ length: AREAS + below(3) }, (_, index) => {
    const batch = random.pick([1, 1, 2, 4, 8]);
    const areas = [...new Set([index % AREAS, ...(chance(0.4) ? someAreas() : [])])];
    const window = batch + random.pick([0, 3, 15]);
    return { id: `check${index}`, areas, batch, window, jobs, incremental: chance(0.3), retries: below(2) };
  });
  const nextTry = () => ({ seconds: 20 + below(60), fate: chance(0.1) ? 'lost' : chance(flakes) ? 'flake' : 'honest' });
  const train = new Simulation({ areas: AREAS, checks, jobs, nextTry, roundSeconds: 3, planner }, witness);

  const endings = new Map();
  const changes = [];
  function propose(mayAmend) {
    const other = () => (train.riders.length > 0 ? random.pick(train.riders).change : undefined);
    const change = { id: changes.length + 1, areas: someAreas(), isBad: chance(0.15) };
    const [relation, to] = [random.pick(['conflictsWith', 'breaksWith', 'parent', '', '', '', '']), other()];
    if (relation && to) change[relation] = to;
    if (relation && to && relation !== 'parent') to[relation] ??= change;
    changes.push(change);
    train.board(change, (ending) => endings.set(change, ending), chance(0.05));
    if (!mayAmend || !chance(0.15)) return;
    train.after(below(200), () => {
      train.end(change, 'withdrawn');
      propose(false);
    });
  }
  const spread = random.pick([1, 300, 3000]);
  for (let count = 0; count < 40; count++) train.after(below(spread), () => propose(true));
  train.play(1_000_000);
  return { train, changes, endings, flakes };
}

test('nothing lands untested or out of turn, nothing sound is rejected, and nothing starves', () => {
  const seen = new Set();
  for (const seed of SEEDS) {
    try {
      const { train, changes, endings, flakes } = story(seed);
      const having = (ending) => changes.filter((change) => endings.get(change) === ending);

      expect(train.riders).toEqual([]);
      expect(having('landed').filter(({ isBad }) => isBad)).toEqual([]);
      if (flakes === 0)
        expect(having('failed').filter(({ isBad, breaksWith }) => !isBad && !train.main.has(breaksWith))).toEqual([]);
      for (const ending of endings.values()) seen.add(ending);
    } catch (error) {
      throw new Error(`with seed ${seed}: ${error.message}`, { cause: error });
    }
  }
  expect([...seen].sort()).toEqual(['conflict', 'failed', 'landed', 'withdrawn']);
});

/** The real planner, with its plan spoilt. */
const spoilt = (spoil) =>
  function* (main, riders) {
    const plan = yield* planTrains(main, riders);
    const having = (state) =>
      [...plan.standings].filter(([, standing]) => standing.state === state).map(([id]) => [id]);
    return { ...plan, ...spoil(plan, having) };
  };

test.each([
  ['lands what is still being tested', (_, having) => ({ groups: having('testing').slice(0, 1) }), /no pass/],
  [
    'rejects a rider that failed behind another',
    (plan, having) => ({ groups: [...having('failed'), ...plan.groups] }),
    /another's fault/,
  ],
])('the witness catches a planner that %s', (_, spoil, complaint) => {
  expect(() => SEEDS.forEach((seed) => story(seed, spoilt(spoil)))).toThrow(complaint);
});

describe('with 32 changes that wait together', () => {
  function race({ jobs, batch = 1, bad = [], areas = 1 }) {
    const checks = Array.from({ length: areas }, (_, area) => ({
      id: `test${area}`,
      areas: [area],
      jobs,
      batch,
      window: 16,
      incremental: false,
      retries: 0,
    }));
    const nextTry = () => ({ seconds: 5, fate: 'honest' });
    const train = new Simulation({ areas, checks, jobs, nextTry, roundSeconds: 0 }, witness);
    const rejected = [];
    for (let id = 1; id <= 32; id++) {
      const change = { id, areas: [id % areas], isBad: bad.includes(id) };
      train.after(0, () => train.board(change, (ending) => ending === 'failed' && rejected.push(id)));
    }
    train.play(10_000);
    return { seconds: train.now, runs: train.tries, rejected, left: train.riders.length };
  }

  test('each is tested once', () => {
    expect(race({ jobs: 8 })).toEqual({ seconds: 20, runs: 32, rejected: [], left: 0 });
  });

  test('a bad one costs at most one more length of the check', () => {
    expect(race({ jobs: 8, bad: [1, 10, 19] })).toMatchObject({ seconds: 20 + 3 * 5, rejected: [1, 10, 19], left: 0 });
  });

  test('two runners test batches of eight', () => {
    expect(race({ jobs: 2, batch: 8 })).toEqual({ seconds: 10, runs: 4, rejected: [], left: 0 });
  });

  test('with runners to spare, nothing is batched', () => {
    expect(race({ jobs: 16, batch: 8 })).toMatchObject({ seconds: 10, runs: 32 });
  });

  test('halving finds the culprit in a batch', () => {
    expect(race({ jobs: 1, batch: 8, bad: [3] })).toMatchObject({ runs: 8, rejected: [3], left: 0 });
  });

  test('changes under different checks do not wait for each other', () => {
    expect(race({ jobs: 32, areas: 2, bad: [1] })).toMatchObject({ seconds: 10, runs: 47 });
  });
});
