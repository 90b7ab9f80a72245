import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { isUnstorableText } from '../../gateway/problem';
import { childrenOf, gcHolders } from '../limits/support';
import { until, useServer } from '../support';
import { Pack, rawPush } from './wire';

const server = useServer();

const faultsLogged = () => server.main.output.split('"msg":"git failed"').length - 1;

test.each([0, 2])('in protocol %i, a fetch that cannot be answered says why', async (version) => {
  const clone = await server.seed(`/v${version}`, { file: 'one' });
  const fetch = (...args: string[]) => clone.tryGit('-c', `protocol.version=${version}`, 'fetch', 'origin', ...args);

  expect((await fetch('--shallow-exclude=nope')).stderr).toMatch(/remote error: .*nope.*\(FETCH_REFUSED\)/);
  expect((await fetch('--shallow-since=2090-01-01')).stderr).toMatch(/remote error: .*no commits selected/);
  expect((await fetch('--depth=1', '--shallow-since=2001-01-01')).stderr).toContain('cannot be used together');
  expect((await fetch('ab'.repeat(20))).stderr).toMatch(/remote error: .*not our ref/);
  expect(faultsLogged()).toBe(0);
});

test.each([
  ['blob', (pack: Pack) => pack.add('blob', Buffer.alloc(30_000_000))],
  ['tree', (pack: Pack) => pack.oneFile('x')],
])('a %s that is pushed as a commit is called what it is', async (type, build) => {
  const pack = new Pack();
  const to = build(pack);
  for (const ref of ['refs/heads/main', 'refs/for/main', 'refs/import/main']) {
    const { body } = await rawPush(server, '/wrong', { to, pack, ref });
    expect(body).toMatch(new RegExp(`${to} is a ${type} of \\d+ bytes, not a commit`));
    expect(body).not.toContain('unshallow');
  }
});

test.each(['git-upload-pack', 'git-receive-pack'])('a token and a tag may be named %s', async (name) => {
  await server.seed(`/api/v1/tags/${name}`, { file: 'a directory may, too' });
  expect((await server.api('POST', '/tokens', { name })).status).toBe(201);
  expect((await server.cli(['tag', 'create', name])).code).toBe(0);

  expect((await server.api('DELETE', `/tokens/${name}`)).status).toBe(200);
  expect((await server.cli(['tag', 'delete', name])).code).toBe(0);
});

test('a fault while refs are listed reaches the user of git, and the log', async () => {
  await server.seed('/listed', { 'sub/file': 'one' });
  server.failpoints.arm('view.prepared', 'throw');

  await expect(server.clone('/listed/sub')).rejects.toThrow(/remote error: .*\(INTERNAL_ERROR\)/);

  await until(() => server.main.output.includes('failpoint view.prepared'));
});

test("of PostgreSQL's complaints about a value, only those about its text are the client's", async () => {
  const isClients = (query: string, value: string) => server.sql(query, [value]).catch(isUnstorableText);

  expect(await isClients('SELECT $1::text', 'a\0')).toBe(true);
  expect(await isClients('SELECT $1::jsonb', JSON.stringify('a\0'))).toBe(true);
  expect(await isClients('SELECT $1::jsonb', JSON.stringify('\ud800'))).toBe(true);
  expect(await isClients('SELECT $1::bigint', 'NaN')).toBe(false);
});

describe("a fault of the server's is logged, and not blamed on the client", () => {
  let before: number;
  beforeEach(() => void (before = faultsLogged()));
  afterEach(() => until(() => faultsLogged() === before + 1));

  test('when git is killed during a fetch', async () => {
    await server.seed('/killed/fetch', { file: 'one' });
    server.failpoints.arm('fetch.started', 'hold');
    const cloning = server.clone('/killed/fetch').catch((error) => error.message);
    await server.failpoints.reached('fetch.started');

    for (const pid of childrenOf(server, 'upload-pack')) process.kill(pid, 'SIGKILL');
    server.failpoints.release('fetch.started');

    expect(await cloning).toMatch(/remote error: .*\(INTERNAL_ERROR\)/);
  });

  test('when git is killed during a push', async () => {
    const clone = await server.seed('/killed/push', { file: 'one' });
    await clone.commit({ file: 'two' });
    const shells = childrenOf(server, 'unpack-objects');
    for (const pid of shells) process.kill(pid, 'SIGSTOP');
    const pushing = clone.tryPush();
    await until(() => gcHolders(server));

    for (const pid of shells) process.kill(pid, 'SIGKILL');

    expect(await pushing).toMatchObject({ refusal: 'INTERNAL_ERROR' });
    await clone.push();
  });

  test('when an object is lost', async () => {
    const blob = await (await server.seed('/lost', { file: 'about to be lost' })).head('HEAD:file');
    rmSync(join(server.dataDir, 'store.git/objects', blob.slice(0, 2), blob.slice(2)));

    await expect(server.clone('/lost')).rejects.toThrow('repository corruption on the remote side');
  });
});
