import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { deflateSync } from 'node:zlib';
import { Clone, noise, useServer } from '../support';
import { manyFiles, Store, unique } from './support';

const server = useServer();
const store = new Store(server);
const HOUR = 3600;

beforeAll(() => server.seed('/app', { 'main.ts': 'one' }));

test('a dry run counts what a real one then deletes, loose or packed', async () => {
  const loose = await store.refusedPush('/app', { 'big.bin': noise(100_000) });
  const packed = await store.refusedPush('/app', manyFiles());
  const before = await store.ids();

  const dry = await server.cli(['gc', '--grace', '0', '--dry-run']);
  expect(dry.stdout).toMatch(/Would delete +116 objects, 1\d\d\.\d KiB/);
  expect(await store.ids()).toEqual(before);

  const report = await store.gc();
  expect(report).toMatchObject({ dryRun: false, removedObjects: 116, reachableObjects: before.length - 116 });
  expect(await store.ids()).toHaveLength(before.length - 116);
  for (const id of [loose.commit, loose.blob, packed.commit, packed.blob]) expect(await store.has(id)).toBe(false);
  expect(store.packFiles()).toEqual([]);
  const audit = await server.sql(`SELECT actor, detail FROM audit_log WHERE action = 'storage.collected'`);
  expect(audit).toEqual([{ actor: 'admin', detail: report }]);
});

test('squashed originals, tombstoned history and tags stay, through a git gc by hand too', async () => {
  const parent = await server.seed('/kept', { 'gone/file': unique(), 'stays.txt': unique() });
  const child = await server.clone('/kept/gone');
  const original = await child.commit({ 'only-in-the-original': unique() });
  await child.commit({ 'only-in-the-original': null, file: unique() });
  await child.push();
  await parent.git('pull', '--rebase');
  await parent.commitAndPush({ 'gone/file': unique() });
  const lastOfView = await server.tip('/kept/gone');
  await parent.commitAndPush({ gone: null });
  const tagged = await store.refusedPush('/app');
  await server.sql(`INSERT INTO refs (path, name, id) VALUES ('/app', 'refs/tags/kept', $1)`, [tagged.commit]);
  const garbage = await store.refusedPush('/app');
  await store.repack();

  expect(await store.gc()).toMatchObject({ removedObjects: 3 });
  expect(await store.git('gc', '--prune=now', '--aggressive')).toMatchObject({ ok: true });

  expect(await store.has(garbage.commit)).toBe(false);
  for (const id of [original, lastOfView, tagged.commit]) expect(await store.hasWhole(id)).toBe(true);
  const fresh = await server.clone('/');
  await fresh.git('fetch', 'origin', original);
  await fresh.git('fsck', '--strict');
});

test('the grace keeps young garbage and all that it reaches', async () => {
  const { clone, commit: old } = await store.refusedPush('/app');
  const unrelated = await store.refusedPush('/app');
  store.age(2 * HOUR);
  const text = `tree ${await clone.head('HEAD^{tree}')}\nparent ${old}\nauthor A <a@b> 1 +0000\ncommitter A <a@b> 1 +0000\n\nYoung\n`;
  const env = { GIT_OBJECT_DIRECTORY: store.objectsDir };
  const young = (await clone.run(['hash-object', '-w', '-t', 'commit', '--stdin'], { input: text, env })).stdout.trim();

  expect(await store.gc({})).toMatchObject({ graceSeconds: 24 * HOUR, removedObjects: 0, sparedObjects: 7 });
  expect(await store.gc({ graceSeconds: HOUR })).toMatchObject({ removedObjects: 3, sparedObjects: 4 });

  expect([await store.hasWhole(young), await store.has(unrelated.commit)]).toEqual([true, false]);
});

test('garbage in a pack that pushes keep renewing still grows old', async () => {
  await store.gc();
  const { commit } = await store.refusedPush('/app');
  const clone = await server.seed('/renewed', manyFiles());
  await store.repack();
  expect(await store.gc({ graceSeconds: HOUR })).toMatchObject({ removedObjects: 0, sparedObjects: 3 });
  store.age(2 * HOUR);

  await clone.commitAndPush({ ...manyFiles(), ...Object.fromEntries([1, 2].map((n) => [n, noise(20_000)])) });
  await store.repack();

  expect(await store.gc({ graceSeconds: HOUR })).toMatchObject({ removedObjects: 3, sparedObjects: 0 });
  expect([await store.has(commit), store.packFiles('.keep')]).toEqual([false, []]);
});

test('garbage with parts missing, as a crash leaves it, stops neither repacking nor GC', async () => {
  const clone = await Clone.init(server.gitUrl('/app'));
  const first = await clone.commit({ a: unique() });
  await clone.commit({ b: unique() });
  await clone.commit({ c: unique() });
  await clone.tryPush(undefined, '--force');
  for (const id of [first, await clone.head('HEAD^{tree}'), await clone.head('HEAD:b')]) rmSync(store.loosePath(id));

  expect(await store.repack()).toMatchObject({ packedObjects: 6 });
  expect(await store.gc({})).toMatchObject({ removedObjects: 0, sparedObjects: 6 });
  expect(await store.gc()).toMatchObject({ removedObjects: 6 });
});

describe('with a damaged reachable object', () => {
  async function expectRefusal(path: string, damaged: Buffer | null, named: string) {
    const garbage = await store.refusedPush('/app');
    const sound = readFileSync(path);
    rmSync(path);
    if (damaged) writeFileSync(path, damaged);
    try {
      const { status, body } = await server.api('POST', '/gc', { graceSeconds: 0 });
      expect([status, body.code, body.detail]).toEqual([409, 'STORE_DAMAGED', expect.stringContaining(named)]);
      expect(existsSync(store.loosePath(garbage.blob))).toBe(true);
      const verified = (await server.api('POST', '/verify')).body;
      expect([verified.ok, JSON.stringify(verified.problems)]).toEqual([false, expect.stringContaining(named)]);
    } finally {
      rmSync(path, { force: true });
      writeFileSync(path, sound);
    }
  }

  test.each([
    ['a missing blob', 'HEAD:file', () => null],
    ['a missing tree', 'HEAD^{tree}', () => null],
    ['a missing commit', 'HEAD', () => null],
    ['a blob that is cut short', 'HEAD:file', (sound: Buffer) => sound.subarray(0, -12)],
    ['a blob with other content', 'HEAD:file', () => deflateSync('blob 5\0other')],
  ])('%s: it deletes nothing, and names it', async (name, revision, damage) => {
    const clone = await server.seed(`/damaged/${name.replaceAll(' ', '-')}`, { file: unique() });
    const id = await clone.head(revision);
    await expectRefusal(store.loosePath(id), damage(readFileSync(store.loosePath(id))), id);
  });

  test.each(['.pack', '.idx'])('a flipped bit in a %s file: it deletes nothing', async (ending) => {
    await store.gc();
    const known = store.packFiles();
    await server.seed(`/damaged/in${ending}`, manyFiles());
    const path = join(
      store.objectsDir,
      'pack',
      store.packFiles(ending).find((name) => !known.includes(name)),
    );
    const bytes = readFileSync(path);
    bytes[bytes.length - 45] ^= 1;
    await expectRefusal(path, bytes, path.slice(-45, -5));
  });
});

test('a wrong request is refused', async () => {
  for (const body of [{ graceSeconds: -1 }, { dryrun: true }, { dryRun: 'yes' }]) {
    expect((await server.api('POST', '/gc', body)).body.code).toBe('INVALID_REQUEST');
  }
});
