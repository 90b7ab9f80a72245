import { Clone, until, useServer } from '../support';

const server = useServer({
  tokens: { docs: { paths: ['/docs'], roles: ['admin'] }, agent: {} },
  temporal: { schedules: { expire: '1s' } },
});

const stateOf = async (path: string) =>
  (await server.api('GET', `/views?path=${path}`)).body.items.find((item) => item.path === path)?.state;
const age = (...paths: string[]) =>
  server.sql("UPDATE views SET read_at = now() - interval '31 days' WHERE path = ANY ($1)", [paths]);

async function expire(...paths: string[]) {
  await age(...paths);
  for (const path of paths) await until(async () => (await stateOf(path)) === 'tombstone');
}

test('a clone whose view expired pulls and pushes as if nothing had happened', async () => {
  const parent = await server.seed('/app', { 'same/a': '1', 'moved/a': '1' });
  const [same, moved] = await Promise.all([server.clone('/app/same'), server.clone('/app/moved')]);
  const before = await moved.head();
  await expire('/app/same', '/app/moved');
  await parent.commitAndPush({ 'moved/b': 'while it slept' });
  expect(await stateOf('/app/moved')).toBe('tombstone');

  const pushed = await same.commitAndPush({ a: '2' });
  expect(await server.tip('/app/same')).toBe(pushed);
  await moved.git('pull', '--ff-only');
  expect(await moved.head('HEAD^')).toBe(before);
  await moved.commitAndPush({ c: 'awake' });
  expect(await server.files('/app')).toEqual(['moved/a', 'moved/b', 'moved/c', 'same/a']);
  expect(await stateOf('/app/moved')).toBe('live');
});

test('the root, an emptied view, one with an open proposal and one read lately do not expire', async () => {
  const kept = ['/', '/kept/emptied', '/kept/proposed', '/kept/read'];
  const [emptied, proposed] = await Promise.all(
    [...kept.slice(1), '/kept/idle'].map((path) => server.seed(path, { a: path })),
  );
  await emptied.commitAndPush({ a: null });
  await server.sql("INSERT INTO refs VALUES ('/kept/proposed', 'refs/proposals/1/head', $1)", [await proposed.head()]);
  await server.sql("UPDATE views SET read_at = now() - interval '29 days' WHERE path = '/kept/read'");
  await age(...kept.slice(0, 3));
  await expire('/kept/idle');
  expect(await Promise.all(kept.map(stateOf))).toEqual(kept.map(() => 'live'));
});

test('a directory inside an imported one gets its history even after that view expired', async () => {
  const source = await Clone.init();
  await source.commit({ 'lib/a': '1' }, 'First');
  await source.commit({ 'lib/a': '2' }, 'Second');
  expect(await server.cli(['import', source.dir, '--at', '/old'])).toMatchObject({ code: 0 });
  await expire('/old');
  expect(await (await server.clone('/old/lib')).lines('log', '--format=%s')).toEqual(['Second', 'First']);
});

test('a token that ran out enters the audit log once', async () => {
  await server.sql(`INSERT INTO tokens (name, kind, paths, roles, secret_hash, expires_at) VALUES
    ('spent', 'agent', '{/}', '{push}', 'a', now()), ('fresh', 'agent', '{/}', '{push}', 'b', now() + interval '1 day')`);
  const logged = () => server.sql("SELECT detail->>'name' AS name FROM audit_log WHERE action = 'token.expired'");
  await until(async () => (await logged()).length > 0);
  await server.seed('/later', { a: '1' });
  await expire('/later');
  expect(await logged()).toEqual([{ name: 'spent' }]);
});

test('an admin lists tombstones and drops one, and the directory can then start again', async () => {
  const parent = await server.seed('/shop', { 'cart/a': '1', 'till/a': '1' });
  await server.seed('/shop2', { a: '1' });
  const [oldTip] = await Promise.all([server.tip('/shop/cart'), server.tip('/shop/till')]);
  await parent.commitAndPush({ cart: null });
  const fresh = await server.clone('/shop/cart');
  await fresh.commit({ b: 'new life' });
  expect((await fresh.tryPush()).refusal).toBe('TOMBSTONED');

  const first = (await server.api('GET', '/views?path=/shop&limit=2')).body;
  const second = (await server.api('GET', `/views?path=/shop&limit=2&cursor=${first.next}`)).body;
  expect([...first.items, ...second.items].map(({ path }) => path)).toEqual(['/shop', '/shop/cart', '/shop/till']);
  const { stdout } = await server.cli(['view', 'list', '/shop', '--tombstones']);
  expect(stdout.trim().split('\n').slice(1)).toEqual([expect.stringMatching(/^\/shop\/cart +tombstone \(deleted\)/)]);

  const drop = async (path: string, as: string) =>
    (await server.api('DELETE', `/tombstones?path=${path}`, undefined, { as })).body.code;
  expect(await drop('/shop/cart', 'agent')).toBe('ROLE_REQUIRED');
  expect(await drop('/shop/cart', 'docs')).toBe('OUT_OF_SCOPE');
  expect(await drop('/shop/till', 'admin')).toBe('NOT_FOUND');
  expect((await server.cli(['view', 'drop', '/shop/cart'])).stdout).toContain(oldTip);
  await fresh.push();
  expect(await server.files('/shop')).toEqual(['cart/b', 'till/a']);
});
