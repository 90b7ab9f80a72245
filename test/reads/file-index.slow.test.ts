import { writeFileSync } from 'node:fs';
import { QUICK_TAKEOVER } from '../events/support';
import { until, useServer, type Clone } from '../support';

const server = useServer({ temporal: QUICK_TAKEOVER, settings: { database: { idleTransactionSeconds: 300 } } });
const get = async (query: string) => (await server.api('GET', `/files?${query}`)).body;

/** Every page, once the index has caught up. */
async function search(query: string, limit = 1000) {
  await until(() => get('limit=1').then(({ watermark, rootCommit }) => watermark === rootCommit));
  const items = [];
  for (let cursor = ''; cursor !== undefined;) {
    const page = await get(`${query}&limit=${limit}${cursor}`);
    items.push(...page.items);
    cursor = page.next ? `&cursor=${page.next}` : undefined;
  }
  return items;
}
const paths = async (query: string, limit?: number) => (await search(query, limit)).map(({ path }) => path);

/** Pushes files that no file system need hold. */
async function pushListing(clone: Clone, blob: string, names: string[]) {
  await clone.run(['update-index', '--index-info'], {
    input: names.map((name) => `100644 ${blob}\t${name}\n`).join(''),
  });
  await clone.git('commit', '--quiet', '--message', 'Add files');
  await clone.push();
}

async function expectSameAsGit() {
  const root = await server.clone('/', 'admin', '--bare');
  const listed = (await root.git('ls-tree', '-rz', 'HEAD')).split('\0').filter((line) => line.includes(' blob '));
  const indexed = (await search('')).map(({ path, blob }) => `${blob}\t${path.slice(1)}`);
  expect(indexed.sort()).toEqual(listed.map((line) => line.slice(12)).sort());
}

test('one blob is found at all its paths, and follows edits, deletions and changes of kind', async () => {
  const clone = await server.seed('/many', { a: 'same', 'b/c': 'same', 'b.txt': 'same', b0: 'same', d: 'other' });
  await server.seed('/many2', { a: 'same' });
  const blob = await clone.head('HEAD:a');
  expect(await paths(`blob=${blob}`, 2)).toEqual(['/many/a', '/many/b.txt', '/many/b/c', '/many/b0', '/many2/a']);
  expect(await paths(`blob=${blob}&prefix=/many/b`)).toEqual(['/many/b/c']);
  expect(await search('prefix=many/d')).toEqual([{ path: '/many/d', blob: await clone.head('HEAD:d') }]);
  expect((await get('')).watermark).toBe(await server.tip('/'));

  clone.write({ a: null, b: null });
  await clone.commitAndPush({ 'a/inner': 'same', b: 'same', b0: 'changed', 'b.txt': null });
  expect(await paths(`blob=${blob}&prefix=/many`)).toEqual(['/many/a/inner', '/many/b']);
  await clone.git('update-index', '--cacheinfo', `160000,${'1'.repeat(40)},d`);
  await clone.git('commit', '--message', 'Make it a submodule');
  await clone.push();
  await expectSameAsGit();
});

test('names that are not UTF-8 stay apart', async () => {
  const clone = await server.clone('/bytes');
  for (const byte of ['\xe8', '\xe9']) writeFileSync(Buffer.from(`${clone.dir}/caf${byte}`, 'latin1'), 'coffee');
  await clone.commitAndPush({}, 'Add two names');
  expect((await search('prefix=/bytes', 1)).map(({ encodedPath }) => encodedPath)).toEqual([
    '/bytes/caf%E8',
    '/bytes/caf%E9',
  ]);
  expect(await search('prefix=/bytes/caf%E9')).toHaveLength(1);
});

test('paths too long for a database index are kept whole and apart', async () => {
  const clone = await server.seed('/long', { seed: 'long' });
  const deep = Array.from({ length: 20 }, (_, depth) => `${depth}`.padEnd(200, 'x')).join('/');
  const edges = [1023, 1024, 1025].map((length) => `${deep.slice(0, length - '/long/'.length - 1)}e`);
  await pushListing(clone, await clone.head('HEAD:seed'), [`${deep}/a/1`, `${deep}/a/2`, `${deep}/ab`, ...edges]);
  expect((await paths(`prefix=/long/${deep}/a`, 1)).sort()).toEqual([`/long/${deep}/a/1`, `/long/${deep}/a/2`]);
  for (const file of [`${deep}/ab`, ...edges]) expect(await paths(`prefix=/long/${file}`)).toEqual([`/long/${file}`]);
  await expectSameAsGit();
});

test('a crash in the middle of a large change leaves the old index, which then converges', async () => {
  const clone = await server.seed('/large', { seed: 'large', doomed: 'doomed' });
  await search('prefix=/large');
  const watermark = await server.tip('/');
  server.failpoints.arm('index.batch', 'hold');
  const names = Array.from({ length: 2500 }, (_, n) => `d${n % 50}/f${n}`);
  await pushListing(clone, await clone.head('HEAD:seed'), names);
  await server.failpoints.reached('index.batch');
  await clone.git('rm', '-r', '--cached', '--quiet', 'doomed', 'd0');
  await pushListing(clone, '', []);
  expect(await get('prefix=/large')).toMatchObject({
    watermark,
    items: [{ path: '/large/doomed' }, { path: '/large/seed' }],
  });

  await server.restart();
  expect(await search('prefix=/large')).toHaveLength(2451);
  await expectSameAsGit();
});

test('the index is rebuilt if the commit at its watermark is gone', async () => {
  await server.sql(
    `INSERT INTO files VALUES ('/stray', NULL, 'x'); UPDATE files_mark SET commit = repeat('a', 40), tree = repeat('b', 40)`,
  );
  await server.seed('/after', { a: '1' });
  await expectSameAsGit();
});
