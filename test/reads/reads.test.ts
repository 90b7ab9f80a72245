import { symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { noise, useServer } from '../support';

const server = useServer({ settings: { limits: { gitProcesses: 2 } } });
const get = async (path: string) => (await server.api('GET', path)).body;
const download = (query: string, init: RequestInit = {}) =>
  fetch(`${server.url}/api/v1/blob?${query}`, {
    ...init,
    headers: { Authorization: `Bearer ${server.secret()}`, ...init.headers },
  });

test('an empty monorepo has an empty tree and one commit', async () => {
  expect(await get('/tree')).toMatchObject({ commit: await server.tip('/'), items: [], next: null });
  expect((await get('/log')).items).toMatchObject([{ subject: 'Start the monorepo', parents: [] }]);
});

test('a tree lists what git lists, and no read makes a view', async () => {
  const clone = await server.clone('/list');
  clone.write({ 'in/a.txt': 'hello', 'in/a/deep': '1', 'in/a b+c%': '' });
  symlinkSync('a.txt', join(clone.dir, 'in/link'));
  await clone.git('add', '--all');
  await clone.git('update-index', '--add', '--cacheinfo', `160000,${'1'.repeat(40)},in/module`);
  await clone.git('commit', '--message', 'Add');
  await clone.push();

  const { items, id } = await get('/tree?path=/list/in/');
  expect(id).toBe(await clone.head('HEAD:in'));
  const format = '--format=%(objectmode) %(objectname) %(objectsize) /list/%(path)';
  expect(items.map((one) => `${one.mode} ${one.id} ${one.size ?? '-'} ${one.path}`)).toEqual(
    await clone.lines('ls-tree', format, 'HEAD', 'in/'),
  );
  expect(items.map(({ type }) => type)).toEqual(['file', 'file', 'tree', 'symlink', 'submodule']);
  expect(await get('/blob?path=/list/in/link')).toBe('a.txt');
  expect((await download(`${new URLSearchParams({ path: '/list/in/a b+c%' })}`)).status).toBe(200);
  expect((await get('/log?path=/list/in')).items).toHaveLength(1);
  expect(await server.sql(`SELECT path FROM views WHERE path LIKE '/list/%'`)).toEqual([]);
});

test('later pages come from the commit of the first', async () => {
  const clone = await server.seed('/pages', { b: '1', c: '1', d: '1' });
  await clone.commitAndPush({ b: '2' }, 'Second');
  const [tree, log] = [await get('/tree?path=/pages&limit=2'), await get('/log?path=/pages&limit=1')];
  await clone.commitAndPush({ a: '1' }, 'Third');
  expect(await get(`/tree?path=/pages&cursor=${tree.next}`)).toMatchObject({ items: [{ name: 'd' }], next: null });
  expect(await get(`/log?path=/pages&cursor=${log.next}`)).toMatchObject({
    items: [{ subject: 'Change b, c, d' }],
    next: null,
  });
});

test("a revision is a root commit, a directory's commit or a tag", async () => {
  const clone = await server.seed('/old/app', { file: 'then' });
  const [root, own] = [await server.tip('/'), await clone.head()];
  await server.api('POST', '/tags', { path: '/old/app', name: 'v1', message: 'One' });
  await server.api('POST', '/tags', { name: 'everything' });
  await clone.commitAndPush({ file: 'now' });
  expect(await get('/blob?path=/old/app/file')).toBe('now');
  for (const rev of [root, own, 'v1', 'refs/tags/v1', 'everything'])
    expect(await get(`/blob?path=/old/app/file&rev=${rev}`)).toBe('then');
  expect((await get('/log?path=/old/app&rev=v1')).items).toMatchObject([{ id: own }]);
  expect((await get('/tree?path=/old&rev=v1')).code).toBe('UNKNOWN_REVISION');
});

test("a mounted repository's pushed branches and tags are revisions too", async () => {
  const clone = await server.seed('/third-party/lib', { file: 'main' });
  await clone.commit({ file: 'next' });
  await clone.git('tag', '--message', 'Two', 'v2');
  await clone.push('HEAD:refs/heads/next', '--tags');
  for (const rev of ['next', 'v2']) expect(await get(`/blob?path=/third-party/lib/file&rev=${rev}`)).toBe('next');
  expect((await get('/tags?path=/third-party/lib')).items).toMatchObject([{ name: 'v2', message: 'Two' }]);
});

test('the log has the commits that changed the path, even after it is gone, in their own encoding', async () => {
  const clone = await server.seed('/story', { '*': '1', other: '1' });
  await clone.commitAndPush({ other: '2' });
  await clone.git('rm', '--', ':(literal)*');
  const args = ['-c', 'i18n.commitEncoding=ISO-8859-1', 'commit', '--file=-', '--date=2020-02-03T04:05:06+01:00'];
  await clone.run(args, { input: Buffer.from('Caf\xe9\n\nWhy.\n', 'latin1') });
  await clone.push();
  expect((await get('/log?path=/story/*')).items).toMatchObject([
    {
      id: await server.tip('/'),
      subject: 'Café',
      message: 'Café\n\nWhy.\n',
      author: { name: 'Test Author', email: 'author@example.com', date: '2020-02-03T04:05:06+01:00' },
    },
    { subject: 'Change *, other' },
  ]);
});

test('a name that is not UTF-8 can be listed, read and followed', async () => {
  const clone = await server.clone('/bytes');
  writeFileSync(Buffer.from(`${clone.dir}/caf\xe9`, 'latin1'), 'latin');
  await clone.commitAndPush({ café: 'unicode' });
  const [unicode, latin] = (await get('/tree?path=/bytes')).items;
  expect([unicode.path, unicode.encodedPath, latin.encodedPath]).toEqual(['/bytes/café', undefined, '/bytes/caf%E9']);
  expect([await get('/blob?path=/bytes/café'), await get(`/blob?path=${latin.encodedPath}`)]).toEqual([
    'unicode',
    'latin',
  ]);
  expect((await get(`/log?path=${latin.encodedPath}`)).items).toHaveLength(1);
});

test('a blob of any size comes whole, as a download that no browser runs', async () => {
  const files = { 'page.html': Buffer.from('<h1>Hello</h1>'), 'large.svg': noise(12 << 20) };
  const clone = await server.seed('/blobs', files);
  // More hang-ups than there are slots for git processes.
  for (let count = 0; count < 3; count++) await (await download('path=/blobs/large.svg')).body.cancel();
  for (const [name, bytes] of Object.entries(files)) {
    const response = await download(`path=/blobs/${name}`);
    expect(Buffer.from(await response.arrayBuffer()).equals(bytes)).toBe(true);
    const etag = `"${await clone.head(`HEAD:${name}`)}"`;
    const headers = {
      'content-type': 'application/octet-stream',
      'content-disposition': 'attachment',
      'content-security-policy': "default-src 'none'; sandbox",
      'x-content-type-options': 'nosniff',
      'content-length': `${bytes.length}`,
      etag,
    };
    expect(Object.fromEntries(response.headers)).toMatchObject(headers);
    expect(Object.fromEntries((await download(`path=/blobs/${name}`, { method: 'HEAD' })).headers)).toMatchObject(
      headers,
    );
    const unchanged = { 'If-None-Match': etag, 'Cache-Control': 'max-age=0' };
    expect((await download(`path=/blobs/${name}`, { headers: unchanged })).status).toBe(304);
  }
});

describe('refusals', () => {
  beforeAll(() => server.seed('/no', { file: '1' }));

  test.each([
    ['/tree?path=/no/absent', 404, 'NOT_FOUND'],
    ['/blob?path=/no/file/below', 404, 'NOT_FOUND'],
    ['/tree?path=/no/file', 400, 'NOT_A_DIRECTORY'],
    ['/blob?path=/no', 400, 'NOT_A_FILE'],
    ['/blob', 400, 'INVALID_REQUEST'],
    ['/tree?path=/no/../no', 400, 'INVALID_PATH'],
    ['/log?path=/no%0Afile', 400, 'INVALID_PATH'],
    ['/files?prefix=%00', 400, 'INVALID_PATH'],
    ['/tree?ref=main', 400, 'INVALID_REQUEST'],
    ['/tree?path=/a&path=/b', 400, 'INVALID_REQUEST'],
    ['/log?rev=--all', 404, 'UNKNOWN_REVISION'],
    [`/tree?rev=${'a'.repeat(40)}`, 404, 'UNKNOWN_REVISION'],
    ['/tree?rev=4b825dc642cb6eb9a060e54bf8d69288fbee4904', 404, 'UNKNOWN_REVISION'],
    [`/log?cursor=${'a'.repeat(40)}`, 400, 'INVALID_REQUEST'],
    ['/files?blob=abc', 400, 'INVALID_REQUEST'],
  ])('%s', async (path, status, code) =>
    expect(await server.api('GET', path)).toMatchObject({ status, body: { code } }),
  );

  test.each(['/tree', '/blob?path=/no/file', '/log', '/files', '/tags'])('%s needs a token', async (path) =>
    expect((await server.api('GET', path, undefined, { as: null })).status).toBe(401),
  );
});
