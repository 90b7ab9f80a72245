import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync, readFileSync, statSync } from 'node:fs';
import { connect, createServer, type AddressInfo } from 'node:net';
import { join } from 'node:path';
import { Checkouts } from '../../runner/checkout';
import { Clone, noise, run, scratch, useServer, type Files } from '../support';

const server = useServer();
const LARGE = 300_000;

/** Stands between the runner and the server, and counts what the server sends. */
let receivedBytes = 0;
const meter = createServer((client) => {
  const upstream = connect(Number(new URL(server.url).port), '127.0.0.1');
  upstream.on('data', (chunk) => (receivedBytes += chunk.length)).on('error', () => client.destroy());
  client
    .on('error', () => upstream.destroy())
    .pipe(upstream)
    .pipe(client);
  client.unref();
  upstream.unref();
});
beforeAll(() => once(meter.listen(0, '127.0.0.1'), 'listening'));
afterAll(() => void meter.close());

function checkouts() {
  const url = `http://127.0.0.1:${(meter.address() as AddressInfo).port}`;
  const made = new Checkouts({ url, token: server.secret() }, scratch('objects'));
  return async (commit: string, incremental = false) => {
    const clone = new Clone(scratch('checkout'));
    const missing = await made.make(
      { commit, footprint: ['/app'], incremental },
      clone.dir,
      new AbortController().signal,
    );
    return Object.assign(clone, { missing });
  };
}

let directories = 0;

/** A commit with no parent that the server holds, as a run's is. */
async function subject(files: Files, prepare?: (clone: Clone) => void) {
  const clone = await server.clone(`/subject${directories++}`);
  clone.write(files);
  prepare?.(clone);
  return Object.assign(clone, { first: await clone.commitAndPush({}, 'Add the files') });
}

test('a checkout is a whole repository that holds no token, and no object of another run', async () => {
  const checkOut = checkouts();
  const [mine, theirs] = [await subject({ 'app/a': 'mine' }), await subject({ 'app/a': 'theirs' })];
  await checkOut(theirs.first);
  const checkout = await checkOut(mine.first);

  expect(readFileSync(join(checkout.dir, 'app/a'), 'utf8')).toBe('mine');
  expect(await checkout.git('status', '--porcelain')).toBe('');
  expect(await checkout.git('fsck', '--no-progress')).toBe('');
  expect(await checkout.lines('cat-file', '--batch-all-objects', '--batch-check')).toHaveLength(4);
  expect((await run('grep', ['-r', server.secret(), checkout.dir])).code).toBe(1);
});

test('an incremental checkout has its parent', async () => {
  const clone = await subject({ 'app/a': '1', 'app/b': '1' });
  const checkout = await checkouts()(await clone.commitAndPush({ 'app/b': '2' }), true);

  expect(await checkout.git('diff', '--name-only', 'HEAD^', 'HEAD')).toBe('app/b');
});

test('files are fetched once, though the commits are unrelated and asked for together', async () => {
  const [checkOut, large] = [checkouts(), noise(LARGE)];
  const commits = [];
  for (const small of ['1', '2', '3']) commits.push((await subject({ 'app/large': large, 'app/small': small })).first);
  receivedBytes = 0;

  const made = await Promise.all([...commits, commits[0]].map((commit) => checkOut(commit)));

  expect(made.map(({ dir }) => statSync(join(dir, 'app/large')).size)).toEqual([LARGE, LARGE, LARGE, LARGE]);
  expect(Math.floor(receivedBytes / LARGE)).toBe(1);
});

test('LFS pointers become their files with no .gitattributes, and each is downloaded once', async () => {
  const content = noise(LARGE);
  const oid = createHash('sha256').update(content).digest('hex');
  const pointer = (id: string) => `version https://git-lfs.github.com/spec/v1\noid sha256:${id}\nsize ${LARGE}\n`;
  const headers = { Authorization: `Bearer ${server.secret()}` };
  await fetch(`${server.url}/.git/info/lfs/objects/${oid}?size=${LARGE}`, { method: 'PUT', headers, body: content });
  const quoted = `A pointer looks like this:\n${pointer(oid)}`;
  const files = { 'app/modèle': pointer(oid), 'app/never': pointer('0'.repeat(64)), 'app/readme': quoted };
  const { first } = await subject(files, ({ dir }) => chmodSync(join(dir, 'app/modèle'), 0o755));
  const checkOut = checkouts();
  receivedBytes = 0;

  await checkOut(first);
  const checkout = await checkOut(first);

  expect(readFileSync(join(checkout.dir, 'app/modèle')).equals(content)).toBe(true);
  expect(statSync(join(checkout.dir, 'app/modèle')).mode & 0o100).toBe(0o100);
  expect(readFileSync(join(checkout.dir, 'app/readme'), 'utf8')).toBe(quoted);
  expect(checkout.missing).toEqual(['app/never']);
  expect(await checkout.git('status', '--porcelain')).toBe('');
  expect(Math.floor(receivedBytes / LARGE)).toBe(1);
});

test('a commit that the server lacks fails, and the next checkout works', async () => {
  const checkOut = checkouts();

  await expect(checkOut('1'.repeat(40))).rejects.toThrow(/^git: /);
  expect(await (await checkOut((await subject({ a: '1' })).first)).git('ls-files')).toBe('a');
});
