import { Client } from 'pg';
import { GC_LOCK, LOCK_SPACE } from '../../db/locks';
import { noise, until, useServer } from '../support';

const server = useServer({
  tokens: { web: { paths: ['/web'] }, reviewer: { roles: ['review'] } },
  settings: { limits: { gitProcesses: 1 } },
});
const create = (tag: object, as?: string) => server.api('POST', '/tags', tag, { as });
const names = async (path: string) =>
  (await server.api('GET', `/tags?path=${path}`)).body.items.map(({ name }) => name);

test('tags made on the command line are fetched by git, and landings leave them alone', async () => {
  const clone = await server.seed('/app/api', { a: '1' });
  const [first, second] = [await clone.head(), await clone.commitAndPush({ a: '2' })];
  const tag = (...args) => server.cli(['tag', ...args], { cwd: clone.dir });
  expect(await tag('create', 'v1', 'HEAD~1')).toMatchObject({ code: 0 });
  expect(await tag('create', 'release/été', '-m', 'Summer\r\n\r\nNotes\r\n')).toMatchObject({ code: 0 });

  await clone.git('fetch');
  expect([await clone.head('v1'), await clone.head('release/été^{}')]).toEqual([first, second]);
  expect(await clone.git('cat-file', 'tag', 'release/été')).toMatch(/\ntagger admin <.*\n\nSummer\n\nNotes$/);
  await clone.git('fsck', '--strict');

  const before = await clone.git('ls-remote', '--tags');
  await clone.commitAndPush({ a: '3' });
  await server.seed('/app', { 'api/a': '4' });
  for (const version of [0, 2]) {
    const fresh = await server.clone('/app/api', 'admin', '--config', `protocol.version=${version}`);
    expect(await fresh.git('ls-remote', '--tags')).toBe(before);
    expect(await fresh.git('describe')).toMatch(/^release\/été-2-g/);
  }
  const shallow = await server.clone('/app/api', 'admin', '--depth=1', '--branch=release/été');
  expect(await shallow.head()).toBe(second);
  expect(await (await server.clone('/app')).lines('tag')).toEqual([]);

  expect((await tag('list')).stdout).toMatch(
    new RegExp(`^NAME .*\nrelease/été +${second} +Summer\nv1 +${first} +-\n$`),
  );
  expect(await tag('delete', 'release/été')).toMatchObject({ code: 0 });
  expect(await tag('delete', 'release/été')).toMatchObject({ code: 4, stderr: expect.stringContaining('NOT_FOUND') });
  await clone.git('fetch', '--prune', '--prune-tags');
  expect(await clone.lines('tag')).toEqual(['v1']);
});

test('a tag never moves; asking for it again changes nothing', async () => {
  const clone = await server.seed('/again', { a: '1' });
  const tag = { path: '/again', name: 'v1', commit: await clone.head(), message: 'One' };
  const made = await create(tag);
  expect(made.status).toBe(201);
  const other = await clone.commitAndPush({ a: '2' });
  expect(await create(tag)).toMatchObject({ status: 200, body: made.body });
  for (const change of [{ commit: other }, { message: 'Two' }, { message: undefined }])
    expect(await create({ ...tag, ...change })).toMatchObject({ status: 409, body: { code: 'TAG_EXISTS' } });

  await server.api('DELETE', '/tags/v1?path=/again');
  const query = `SELECT type FROM events WHERE data->>'path' = '/again' AND type LIKE 'tag.%' ORDER BY number`;
  await until(async () => (await server.sql(query)).length >= 2);
  expect(await server.sql(query)).toEqual([{ type: 'tag.created' }, { type: 'tag.deleted' }]);
});

test('of tags that a clone could not hold together, one wins', async () => {
  await server.seed('/race', { a: '1' });
  const answers = await Promise.all(['v1', 'v1/rc', 'v1/rc/2'].map((name) => create({ path: '/race', name })));
  expect(answers.map(({ status }) => status).sort()).toEqual([201, 409, 409]);
  expect(await (await server.clone('/race')).lines('tag')).toEqual(await names('/race'));
});

test('a token tags only within its paths, and only with the push role', async () => {
  await server.seed('/web', { a: '1' });
  await create({ name: 'whole' });
  expect((await create({ path: '/web', name: 'v1' }, 'web')).status).toBe(201);
  expect(await create({ name: 'v1' }, 'web')).toMatchObject({ status: 403, body: { code: 'OUT_OF_SCOPE' } });
  expect((await create({ path: '/web', name: 'v2' }, 'reviewer')).body.code).toBe('ROLE_REQUIRED');
  expect((await server.api('DELETE', '/tags/whole', undefined, { as: 'web' })).status).toBe(403);
  expect(await names('/')).toEqual(['whole']);
});

test("only a commit of the directory's own history can be tagged", async () => {
  const clone = await server.seed('/own', { a: '1' });
  await clone.commit({ a: '2' });
  const squashed = await clone.commitAndPush({ a: '3' });
  for (const commit of [squashed, await server.tip('/'), await clone.head('HEAD^{tree}'), 'f'.repeat(40)])
    expect((await create({ path: '/own', name: 'v1', commit })).body.code).toBe('COMMIT_NOT_LANDED');
  expect((await create({ path: '/absent', name: 'v1' })).status).toBe(404);
  expect((await create({ path: '/third-party/lib', name: 'v1' })).body.code).toBe('TAG_BY_PUSH');
});

test.each(['a b', 'a..b', 'v1.lock', 'v1/', 'a\nb', 'a\0b', '-f', 'main', 'HEAD', 'origin/main', 'é'.repeat(126)])(
  'the name %j is refused',
  async (name) => expect(await create({ name })).toMatchObject({ status: 400, body: { code: 'INVALID_TAG_NAME' } }),
);

test('tags are listed in pages, and the longest name can be cloned', async () => {
  await server.seed('/pages', { a: '1' });
  const all = ['a', 'x'.repeat(250), 'é'];
  for (const name of all) await create({ path: '/pages', name });
  const first = (await server.api('GET', '/tags?path=/pages&limit=2')).body;
  const second = (await server.api('GET', `/tags?path=/pages&cursor=${encodeURIComponent(first.next)}`)).body;
  expect([...first.items, ...second.items].map(({ name }) => name)).toEqual(all);
  expect(second.next).toBeNull();
  expect(await (await server.clone('/pages')).lines('tag')).toEqual(all);
});

test('GC is held off from before a tag is stored until its ref exists', async () => {
  server.failpoints.arm('tag.stored', 'hold');
  const making = create({ name: 'held', message: 'Held' });
  await server.failpoints.reached('tag.stored');
  const [{ taken }] = await server.sql('SELECT pg_try_advisory_lock($1, $2) AS taken', [LOCK_SPACE, GC_LOCK]);
  server.failpoints.release('tag.stored');
  expect([taken, (await making).status]).toEqual([false, 201]);
});

test('a tag, GC and a large push never wait for each other in a circle', async () => {
  const clone = await server.seed('/circle', { a: '1' });
  const commit = await clone.head();
  await clone.commitAndPush({ a: '2' });
  await clone.commit({ large: noise(3_000_000) });
  const [first, second] = [new Client(server.databaseUrl), new Client(server.databaseUrl)];
  await Promise.all([first.connect(), second.connect()]);
  const lockAsGc = (client: Client) => client.query('SELECT pg_advisory_lock($1, $2)', [LOCK_SPACE, GC_LOCK]);
  const waiters = `SELECT FROM pg_locks JOIN pg_database ON database = oid
                   WHERE datname = current_database() AND objid = ${GC_LOCK} AND NOT granted`;
  const untilWaiting = (count: number) => until(async () => (await server.sql(waiters)).length === count);

  // The lock goes to the tag, then to GC, then to the push, which waits for it with the only git process in hand.
  await lockAsGc(first);
  let status: number;
  const tagging = create({ path: '/circle', name: 'v1', commit }).then((answer) => (status = answer.status));
  await untilWaiting(1);
  const collecting = lockAsGc(second).catch(() => undefined);
  await untilWaiting(2);
  const pushing = clone.tryPush();
  await untilWaiting(3);
  await first.end();

  await until(() => status, 20_000).finally(() => second.end());
  await Promise.all([tagging, collecting]);
  expect([status, (await pushing).ok]).toEqual([201, true]);
});
