import { createHash } from 'node:crypto';
import { readdirSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { noise, until, useServer } from '../support';

const server = useServer({
  settings: { lfs: { objectBytes: 1_000_000 }, auth: { anonymousRead: true } },
  tokens: { artist: { paths: ['/art'] }, reviewer: { roles: ['review'] } },
});

function object(size = 1000) {
  const content = noise(size);
  return { content, size, oid: createHash('sha256').update(content).digest('hex') };
}

async function call(method: string, tail: string, body?, { as = 'artist', at = '/art', headers = {} } = {}) {
  const response = await fetch(`${server.url}${at}.git/info/lfs/${tail}`, {
    method,
    headers: { ...(as && { Authorization: `Bearer ${server.secret(as)}` }), Connection: 'close', ...headers },
    body: Buffer.isBuffer(body) ? body : JSON.stringify(body),
  });
  const bytes = Buffer.from(await response.arrayBuffer());
  const isJson = response.headers.get('content-type') === 'application/vnd.git-lfs+json';
  return { status: response.status, headers: response.headers, body: isJson ? JSON.parse(bytes.toString()) : bytes };
}

const put = ({ oid, size, content }, options?) => call('PUT', `objects/${oid}?size=${size}`, content, options);
const batch = (operation: string, { oid, size }, options?) =>
  call('POST', 'objects/batch', { operation, objects: [{ oid, size }] }, options);
const inScratch = () => readdirSync(join(server.dataDir, 'scratch'));

test.each([
  ['other bytes', (content) => Buffer.from(content).reverse(), 'LFS_HASH_MISMATCH'],
  ['too few bytes', (content) => content.subarray(1), 'LFS_SIZE_MISMATCH'],
  ['too many bytes', (content) => Buffer.concat([content, content]), 'LFS_SIZE_MISMATCH'],
])('an upload of %s is refused, and harms no stored copy', async (_, spoil, code) => {
  const good = object();
  const bad = { ...good, content: spoil(good.content) };
  expect(await put(bad)).toMatchObject({ status: 400, body: { message: expect.stringContaining(code) } });
  expect((await batch('download', good)).body.objects[0].error.code).toBe(404);
  await put(good);
  await put(bad);
  expect((await call('GET', `objects/${good.oid}`)).body).toEqual(good.content);
  expect(inScratch()).toEqual([]);
});

test('an upload that is cut off leaves nothing', async () => {
  const { oid, size, content } = object();
  const headers = { Authorization: `Bearer ${server.secret()}`, 'Content-Length': size };
  const upload = request(`${server.url}/art.git/info/lfs/objects/${oid}?size=${size}`, { method: 'PUT', headers });
  upload.on('error', () => {}).write(content.subarray(0, 500));
  await until(() => inScratch().length > 0);
  upload.destroy();
  await until(() => inScratch().length === 0);
  expect((await call('GET', `objects/${oid}`)).status).toBe(404);
});

test('an object past the limit is refused before it is sent, and again if it is', async () => {
  const big = object(1_000_001);
  expect((await batch('upload', big)).body.objects[0].error.message).toContain('lfs.objectBytes');
  expect((await put({ ...big, content: Buffer.alloc(1) })).body.message).toContain('LFS_OBJECT_TOO_LARGE');
  expect((await put(object(1_000_000))).status).toBe(200);
});

test.each([
  ['artist', '/art/deep', 200],
  ['artist', '/', 200],
  ['artist', '/artwork', 403],
  ['reviewer', '/art', 403],
  ['', '/art', 401],
])('uploading as "%s" at %s gives %i', async (as, at, status) => {
  expect((await batch('upload', object(), { as, at })).status).toBe(status);
  expect((await put(object(), { as, at })).status).toBe(status);
});

test('a download needs only read access, resumes, and is never a page', async () => {
  const stored = object();
  await Promise.all([put(stored), put(stored), put(stored)]);
  const get = (options) => call('GET', `objects/${stored.oid}`, undefined, options);
  expect((await batch('upload', stored)).body.objects[0].actions).toBeUndefined();
  expect((await batch('download', { ...stored, size: 1 })).body.objects[0].error.code).toBe(422);
  expect((await get({ as: 'unknown' })).status).toBe(401);
  expect((await get({ as: '' })).headers.get('content-type')).toBe('application/octet-stream');
  const rest = await get({ headers: { Range: 'bytes=400-' } });
  expect([rest.status, rest.headers.get('content-range'), rest.body]).toEqual([
    206,
    'bytes 400-999/1000',
    stored.content.subarray(400),
  ]);
});

test('behind a TLS proxy, transfers are sent back through it', async () => {
  const { body } = await batch('upload', object(), { headers: { 'X-Forwarded-Proto': 'https' } });
  expect(body.objects[0].actions.upload.href).toContain(`${server.url.replace('http', 'https')}/art.git/`);
});

test('a malformed request is told what is wrong', async () => {
  const refused = (word: string) => ({ status: 400, body: { message: expect.stringContaining(word) } });
  expect(await batch('download', { oid: '../store.git/config', size: 1 })).toMatchObject(refused('SHA-256'));
  expect(await batch('upload', { ...object(), size: -1 })).toMatchObject(refused('size'));
  expect(await call('POST', 'locks', { path: '../other/a.bin' })).toMatchObject(refused('INVALID_PATH'));
  expect(await call('POST', 'locks', { path: '' })).toMatchObject(refused('path of a file'));
});

test('a batch that is too long gets 413, and one with another hash gets 409 for each object', async () => {
  const { oid, size } = object();
  const ask = (request: object) => call('POST', 'objects/batch', { operation: 'download', ...request });
  const many = (count: number) => ask({ objects: Array(count).fill({ oid, size }) });

  expect((await many(1000)).status).toBe(200);
  expect(await many(1001)).toMatchObject({ status: 413, body: { message: expect.stringContaining('batchSize') } });
  expect(await ask({ hash_algo: 'sha512', objects: [{ oid: oid + oid, size }] })).toMatchObject({
    status: 200,
    body: { objects: [{ oid: oid + oid, error: { code: 409, message: expect.stringContaining('sha256') } }] },
  });
});

test('one of many racers gets a lock, a lock needs scope, and locks come in pages', async () => {
  const lock = (path: string, options?) => call('POST', 'locks', { path }, options);
  const racers = await Promise.all(Array.from({ length: 8 }, () => lock('a.bin')));
  expect(racers.map(({ status }) => status).sort()).toEqual([201, ...Array(7).fill(409)]);
  expect(new Set(racers.map(({ body }) => body.lock.id)).size).toBe(1);
  expect((await lock('code/a.bin', { at: '/' })).status).toBe(403);
  await lock('art/b.bin', { at: '/', as: 'admin' });

  const first = (await call('POST', 'locks/verify', { limit: 1 })).body;
  expect(first).toMatchObject({ ours: [{ path: 'a.bin' }], theirs: [] });
  const second = (await call('POST', 'locks/verify', { limit: 1, cursor: first.next_cursor })).body;
  expect(second).toEqual({ ours: [], theirs: [expect.objectContaining({ path: 'b.bin' })] });
});

test('an acknowledged object outlives the server', async () => {
  const stored = object();
  await put(stored);
  await server.restart();
  expect((await call('GET', `objects/${stored.oid}`)).body).toEqual(stored.content);
});
