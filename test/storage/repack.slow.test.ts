import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { packsToMerge } from '../../core/storage';
import { PackIndex } from '../../git/storage/pack-index';
import { SortedIds } from '../../git/storage/sorted-ids';
import { run, until, useServer } from '../support';
import { manyFiles, startAgents, Store, unique } from './support';
import fc from 'fast-check';

const server = useServer({
  temporal: { steps: { long: { retry: { maximumInterval: '200ms' } } } },
  tokens: { agent: {}, local: { roles: ['admin'], paths: ['/docs'] } },
});
const store = new Store(server);
const scratchDir = join(server.dataDir, 'scratch');

test('after a merge each pack is twice all smaller ones together, and no fewer packs would do', () => {
  const isGeometric = (sizes: number[]) =>
    sizes.sort((a, b) => a - b).every((size, at) => size >= 2 * sizes.slice(0, at).reduce((a, b) => a + b, 0));
  const size = fc.integer({ min: 0, max: 30 }).chain((bits) => fc.integer({ min: 1, max: 2 ** bits }));
  fc.assert(
    fc.property(fc.array(size), (sizes) => {
      const sorted = [...sizes].sort((a, b) => a - b);
      const merging = (count: number) => [sorted.slice(0, count).reduce((a, b) => a + b, 0), ...sorted.slice(count)];
      const merged = packsToMerge(sizes.map((bytes) => ({ bytes }))).map(({ bytes }) => bytes);
      expect(merged).toEqual(sorted.slice(0, merged.length));
      expect(isGeometric(merging(merged.length))).toBe(true);
      if (merged.length === 0) return;
      expect(isGeometric(sorted)).toBe(false);
      expect(sorted[merged.length - 1]).toBeLessThan(2 * merging(merged.length - 1)[0]);
    }),
    { seed: 1 },
  );
});

test('repacking keeps every object, garbage too, and a second run changes nothing', async () => {
  const clone = await server.seed('/packed', manyFiles());
  await clone.commitAndPush(manyFiles());
  await clone.commitAndPush({ 'a name with\rodd bytes é': unique() });
  await store.refusedPush('/packed');
  const before = await store.ids();

  const { stdout } = await server.cli(['repack']);

  expect(stdout).toMatch(/Merged +[23] packs\n.*\nStore +.* in (1 pack|2 packs) and 0 loose objects/);
  expect(await store.ids()).toEqual(before);
  expect(store.packFiles('.pack')).toHaveLength(store.packFiles('.idx').length);
  const files = store.packFiles();
  expect(await store.repack()).toEqual({ packedObjects: 0, mergedPacks: 0, clearedLeftovers: 0 });
  expect(store.packFiles()).toEqual(files);
  expect(await store.git('commit-graph', 'verify')).toMatchObject({ ok: true });
  expect(existsSync(join(store.objectsDir, 'info/commit-graphs/commit-graph-chain'))).toBe(true);
  await clone.commitAndPush({ 'many/0': unique() });
  expect(await (await server.clone('/packed/many')).lines('log', '--format=%H')).toHaveLength(3);
});

test('a pack index lists what git lists, in the order of the pack', async () => {
  const stem = join(store.objectsDir, 'pack', store.packFiles('.idx')[0].slice(0, -4));
  const { stdout } = await run('git', ['show-index'], { input: readFileSync(`${stem}.idx`) });
  const rows = stdout
    .trim()
    .split('\n')
    .map((line) => line.split(' '));
  const index = await PackIndex.read(stem);

  expect(rows.map(([, id]) => index.positionOf(id))).toEqual([...rows.keys()]);
  expect([...index.ids()]).toEqual(rows.sort((a, b) => Number(a[0]) - Number(b[0])).map(([, id]) => id));
  for (const id of ['0'.repeat(40), 'f'.repeat(40), unique().trim()]) expect(index.has(id)).toBe(false);
});

test('ids are found among sorted ones, even those that begin alike', () => {
  const id = fc
    .tuple(fc.constantFrom('00000000', '7fffffff', '80000000', 'ffffffff'), fc.stringMatching(/^[09af]{2}$/))
    .map(([lead, end]) => lead.padEnd(38, '0') + end);
  fc.assert(
    fc.property(fc.uniqueArray(id, { maxLength: 40 }), id, (ids, wanted) => {
      const sorted = new SortedIds(Buffer.from(ids.sort().join(''), 'hex'));
      expect([...sorted.ids()]).toEqual(ids);
      expect(sorted.positionOf(wanted) ?? -1).toBe(ids.indexOf(wanted));
    }),
    { seed: 1, numRuns: 500 },
  );
});

test('pushes and clones go on while it runs again and again', async () => {
  const agents = await startAgents(server, ['/busy/a', '/busy/b']);
  for (let round = 0; round < 4; round++) {
    const seen = agents.landed.length;
    await until(() => agents.landed.length > seen);
    const [, clone] = await Promise.all([store.repack(), server.clone('/')]);
    await clone.git('fsck', '--strict');
  }
  await agents.stop();
  for (const commit of agents.landed) expect(await store.hasWhole(commit)).toBe(true);
});

test('a merged pack stays on disk until the clones that began before the merge have ended', async () => {
  const clone = await server.seed('/slow', manyFiles());
  await clone.commitAndPush(manyFiles());
  const runningClone = join(scratchDir, 'running-clone');
  mkdirSync(runningClone);
  writeFileSync(join(runningClone, 'HEAD'), 'ref: refs/heads/main\n');

  const { mergedPacks } = await store.repack();
  expect(mergedPacks).toBeGreaterThan(1);
  expect(store.packFiles('.pack')).toHaveLength(store.packFiles('.idx').length + mergedPacks);

  rmSync(runningClone, { recursive: true });
  await store.repack();
  expect(store.packFiles('.pack')).toHaveLength(store.packFiles('.idx').length);
  expect(store.packFiles('.retired')).toEqual([]);
});

test('it clears what crashed processes left, and not what is still being written', async () => {
  const longAgo = Date.now() / 1000 - 7200;
  const packDir = join(store.objectsDir, 'pack');
  for (const name of ['dead', 'slow']) mkdirSync(join(scratchDir, name));
  const old = [join(scratchDir, 'dead/incoming'), join(scratchDir, 'draft'), join(packDir, 'tmp_pack_x')];
  const halfInstalled = join(packDir, `pack-${unique().trim()}.pack`);
  const lock = join(store.objectsDir, 'info/commit-graphs/commit-graph-chain.lock');
  for (const path of [...old, halfInstalled, lock, join(scratchDir, 'slow/incoming')]) writeFileSync(path, 'x');
  for (const path of [...old, join(scratchDir, 'dead'), join(scratchDir, 'slow')]) utimesSync(path, longAgo, longAgo);

  expect(await store.repack()).toMatchObject({ clearedLeftovers: 3 });

  expect([...old, halfInstalled, lock].filter((path) => existsSync(path))).toEqual([]);
  expect(readdirSync(scratchDir)).toEqual(['slow']);
});

test.each(['beforePack', 'afterPack', 'afterMerge', 'retired'])('a fault at repack.%s loses nothing', async (name) => {
  const clone = await server.seed(`/fault/${name}`, manyFiles());
  await clone.commitAndPush(manyFiles());
  const before = await store.ids();
  server.failpoints.arm(`repack.${name}`, 'throw');

  await store.repack();

  await server.failpoints.reached(`repack.${name}`);
  expect(await store.ids()).toEqual(before);
  expect((await server.api('GET', '/storage')).body).toMatchObject({ looseObjects: 0 });
});

test('a lasting fault is reported with its cause', async () => {
  await server.seed('/lasting', { file: unique() });
  server.failpoints.arm('repack.beforePack', 'throw-always');
  const { status, body } = await server.api('POST', '/repack');
  server.failpoints.release('repack.beforePack');
  expect([status, body.code, body.detail]).toEqual([
    500,
    'UPKEEP_FAILED',
    expect.stringContaining('repack.beforePack'),
  ]);
});

test.each(['agent', 'local'])('upkeep is for admins of the whole monorepo, not for %s', async (as) => {
  for (const path of ['/repack', '/gc']) expect((await server.api('POST', path, {}, { as })).status).toBe(403);
});
