import fc from 'fast-check';
import { Clone, useServer, type TestServer } from '../support';
import { fsckRoot, landTogether, viewTips } from './support';
import { get, Pack, rawPush, ZERO } from './wire';

const batching = useServer();
const oneByOne = useServer({ settings: { queue: { batchSize: 1 } } });

async function largestRound(server: TestServer, under: string) {
  const query = 'SELECT count(*)::int FROM queue WHERE starts_with(path, $1) GROUP BY round_id ORDER BY 1 DESC';
  return (await server.sql(query, [under]))[0].count;
}

test('twenty agents push at once, none is refused, and the root follows the queue (I6)', async () => {
  const clones = await Promise.all(Array.from({ length: 20 }, (_, index) => batching.clone(`/agents/${index}`)));
  // Their clocks disagree, by years either way.
  const commits = clones.map(async (clone, index) => {
    clone.write({ work: `${index}` });
    await clone.git('add', 'work');
    const env = { GIT_COMMITTER_DATE: `${2090 - 5 * index}-01-01T00:00:00Z` };
    await clone.run(['commit', '-m', `/agents/${index}`], { env });
  });
  await Promise.all(commits);
  await Promise.all(clones.map((clone) => clone.push()));

  const root = await batching.clone('/');
  const queue = await batching.sql('SELECT path FROM queue ORDER BY id');
  expect(await root.lines('log', '--reverse', '-20', '--format=%s')).toEqual(queue.map(({ path }) => path));
  expect(await root.lines('ls-files')).toHaveLength(20);
  const dates = (await root.lines('log', '--reverse', '--format=%ct')).map(Number);
  expect(dates).toEqual(dates.toSorted((a, b) => a - b));
});

/** File contents by absolute path. */
type Model = Map<string, string>;

const names = (maxLength: number, minLength = 0) =>
  fc.array(fc.constantFrom('/a', '/a.b'), { minLength, maxLength }).map((parts) => parts.join(''));
// An edit removes whatever is at a path, then may put a file there or inside it.
const edit = fc.record({ at: names(2), put: fc.constantFrom(undefined, '', '/a0', '/a0'), content: fc.nat(2) });
const wave = fc.record({
  opened: fc.array(names(3), { maxLength: 2 }),
  pushes: fc.uniqueArray(
    fc.record({ path: names(2), edits: fc.array(edit, { maxLength: 2 }), isSquash: fc.boolean() }),
    { minLength: 2, maxLength: 4, selector: ({ path }) => path },
  ),
});
type Wave = typeof wave extends fc.Arbitrary<infer T> ? T : never;

const within = (path: string, directory: string) => `${path}/`.startsWith(`${directory}/`);
const filter = (model: Model, keep: (path: string) => boolean) => new Map([...model].filter(([path]) => keep(path)));

function edited(model: Model, directory: string, edits: Wave['pushes'][number]['edits']) {
  let files = filter(model, (path) => path.startsWith(`${directory}/`));
  for (const { at, put, content } of edits) {
    const target = directory + at;
    files = filter(files, (path) => !within(path, target) && !within(target, path));
    if (put !== undefined && at + put !== '') files.set(target + put, `${content}`);
  }
  return files;
}

function treeOf(pack: Pack, model: Model, directory: string): string {
  const below = [...model.keys()].filter((path) => path.startsWith(`${directory}/`));
  const keys = new Set(below.map((path) => path.slice(directory.length + 1).replace(/\/.*/, '/')));
  const entries = [...keys].sort().map((key): [string, string, string] => {
    const name = key.replace('/', '');
    const path = `${directory}/${name}`;
    return key === name
      ? ['100644', name, pack.add('blob', model.get(path))]
      : ['40000', name, treeOf(pack, model, path)];
  });
  return pack.tree(...entries);
}

async function openView(server: TestServer, path: string) {
  const { body } = await get(server, `${path}.git/info/refs?service=git-upload-pack`);
  return /([0-9a-f]{40}) refs\/heads\/main/.exec(body)?.[1] ?? ZERO;
}

/** Plays the waves below `top`, checking each against a model. Gives what must not depend on the batch size. */
async function play(server: TestServer, top: string, waves: Wave[]) {
  const reader = await Clone.init(server.gitUrl('/'));
  const lastSeen: Record<string, string> = {};
  const story = [];
  let model: Model = new Map();
  for (const [turn, { opened, pushes }] of waves.entries()) {
    for (const path of [...opened, ...pushes.map((push) => push.path)]) await openView(server, top + path);
    const before = await viewTips(server);
    const offers = pushes.map(({ path: below, edits, isSquash }) => {
      const [path, pack] = [top + below, new Pack()];
      const [from, files] = [before[path], edited(model, path, edits)];
      const base = isSquash ? pack.commit(pack.oneFile('detour'), from ? [from] : []) : from;
      const to = pack.commit(treeOf(pack, files, path), base ? [base] : [], { message: `Wave ${turn}\n` });
      return { path, files, from, to, pack, isSquash };
    });
    const answers = await landTogether(
      server,
      offers.map((offer) => () => rawPush(server, offer.path, offer)),
    );

    const steps: Record<string, number> = {};
    for (const [index, { path, files }] of offers.entries()) {
      const { ok, refusal } = answers[index];
      if (steps[path]) expect(ok).toBe(false);
      if (!ok) {
        expect(refusal).toMatch(/STALE_BASE|TOMBSTONED|DIRECTORY_EXISTS|PATH_IS_FILE|UNKNOWN_BASE/);
        if (before[path] && refusal !== 'PATH_IS_FILE') expect(steps[path]).toBeGreaterThan(0);
        continue;
      }
      const next = new Map([...filter(model, (file) => !within(file, path)), ...files]);
      const treeAt = (state: Model, view: string) => treeOf(new Pack(), state, view === '/' ? top : view);
      for (const view of new Set([...Object.keys(before), ...Object.keys(steps), path])) {
        if (view !== '/' && !within(view, top)) continue;
        if (view === path || treeAt(model, view) !== treeAt(next, view)) steps[view] = (steps[view] ?? 0) + 1;
      }
      model = next;
    }

    const after = Object.entries(await viewTips(server)).filter(([path]) => path === '/' || within(path, top));
    const tips = after.map(([, tip]) => tip);
    await reader.git('fetch', '--quiet', 'origin', ...tips);
    const log = (await reader.lines('log', '--format=%H %T %P', ...tips)).map((line) => line.split(' '));
    const commits = new Map(log.map(([id, tree, parent]) => [id, { tree, parent }]));
    for (const [path, tip] of after) {
      const line = [];
      for (let id = tip; id; id = commits.get(id).parent) line.push(id);
      if (lastSeen[path]) expect(line).toContain(lastSeen[path]); // I1
      if (before[path]) expect([path, line.indexOf(before[path])]).toEqual([path, steps[path] ?? 0]); // I2a
      if (path !== '/') expect(commits.get(tip).tree).toBe(treeOf(new Pack(), model, path)); // I3
      lastSeen[path] = tip;
    }
    for (const [index, { path, to, isSquash }] of offers.entries()) {
      const stands = answers[index].ok && steps[path] === 1 && !isSquash;
      if (stands) expect(lastSeen[path]).toBe(to); // I2
    }
    const inRoot = await reader.tryGit('rev-parse', '--verify', '--quiet', `${lastSeen['/']}:${top.slice(1)}`);
    expect(inRoot.stdout.trim()).toBe(model.size > 0 ? treeOf(new Pack(), model, top) : '');
    const views = after.map(([path]) => path).sort();
    story.push({ refusals: answers.map(({ refusal }) => refusal), views, tree: inRoot.stdout });
  }
  return story;
}

test('random pushes, deletions and new views keep the invariants, and batches change nothing', async () => {
  const refusals = new Set<string>();
  let runs = 0;
  const property = fc.asyncProperty(fc.array(wave, { minLength: 5, maxLength: 5 }), async (waves) => {
    const top = `/random/${runs++}`;
    const [batched, single] = await Promise.all([play(batching, top, waves), play(oneByOne, top, waves)]);
    expect(batched).toEqual(single);
    for (const refusal of batched.flatMap((turn) => turn.refusals)) refusals.add(refusal);
  });
  await fc.assert(property, { seed: 2024, numRuns: 4, endOnFailure: true });

  expect([...refusals]).toEqual(expect.arrayContaining([undefined, 'STALE_BASE', 'TOMBSTONED', 'DIRECTORY_EXISTS']));
  expect([await largestRound(batching, '/random'), await largestRound(oneByOne, '/random')]).toEqual([4, 1]);
  await fsckRoot(batching);
}, 300_000);
