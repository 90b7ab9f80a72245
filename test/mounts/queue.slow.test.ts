import { Clone, expectLandedOnce, expectWhole, until, useCrashServer } from '../support';

const server = useCrashServer();

const waiting = (count: number) =>
  until(async () => (await server.sql('SELECT FROM queue WHERE outcome IS NULL')).length === count);

/** Queues these in order behind a held round, so that one round lands them all. */
async function inOneRound(name: string, ...pushes: (() => ReturnType<Clone['tryPush']>)[]) {
  server.failpoints.arm('land.locked', 'hold');
  const blocker = server.seed(`/blockers/${name}`, { a: name });
  await server.failpoints.reached('land.locked');
  const results = [];
  for (const push of pushes) await waiting(results.push(push()) + 1);
  server.failpoints.release('land.locked');
  await blocker;
  return Promise.all(results);
}

async function ready(path: string, files: Record<string, string>) {
  const clone = await server.clone(path);
  await clone.commit(files);
  return clone;
}

test('each row of a round sees the mounts that earlier rows made', async () => {
  const [first, rival, otherBranch, inner, above] = await Promise.all([
    ready('/third-party/race', { a: 'first' }),
    ready('/third-party/race', { a: 'rival' }),
    ready('/third-party/race', { a: 'other branch' }),
    ready('/third-party/race/inner', { a: 'inner' }),
    ready('/third-party', { 'race/a': 'above' }),
  ]);
  const results = await inOneRound(
    'race',
    () => first.tryPush(),
    () => rival.tryPush(),
    () => otherBranch.tryPush('HEAD:refs/heads/master'),
    () => inner.tryPush(),
    () => above.tryPush(),
  );
  expect(results.map(({ refusal }) => refusal)).toEqual([
    undefined,
    'STALE_REF',
    undefined,
    'MOUNT_READ_ONLY',
    'DIRECTORY_EXISTS',
  ]);
  expect(await (await server.clone('/')).git('show', 'HEAD:third-party/race/a')).toBe('first');
});

test('pushes, integrations and attaches land in one order, and no proposal changes a mount', async () => {
  const mount = await server.seed('/third-party/mixed', { a: '1' });
  await server.seed('/mixed', { 'direct/a': '1' });
  const [direct, above, trespasser, second] = await Promise.all([
    ready('/mixed/direct', { a: '2' }),
    ready('/', { 'mixed/proposed': '1', 'third-party/README': 'beside the mounts' }),
    ready('/', { 'third-party/mixed/b': 'from above' }),
    ready('/third-party/mixed2', { a: '1' }),
  ]);
  await mount.commit({ a: '2' });
  const results = await inOneRound(
    'mixed',
    () => mount.tryPush(),
    () => above.tryPush('HEAD:refs/for/main'),
    () => direct.tryPush(),
    () => trespasser.tryPush('HEAD:refs/for/main'),
    () => second.tryPush(),
  );
  expect(results.map(({ refusal }) => refusal)).toEqual([
    undefined,
    undefined,
    undefined,
    'MOUNT_READ_ONLY',
    undefined,
  ]);

  const root = await server.clone('/');
  expect(await root.lines('log', '--first-parent', '--reverse', '-4', '--format=', '--name-only')).toEqual([
    'third-party/mixed/a',
    'mixed/proposed',
    'third-party/README',
    'mixed/direct/a',
    'third-party/mixed2/a',
  ]);
  await expectWhole(server);
});

test("a mount's default branch obeys policy and leases", async () => {
  const clone = await server.seed('/third-party/governed', { a: '1' });
  await server.api('PUT', '/policies?path=/third-party/governed', { deniedPaths: ['**/*.key'] });
  await clone.commit({ 'private.key': 'x' });
  expect((await clone.tryPush()).refusal).toMatch(/POLICY/);

  await clone.commit({ 'private.key': null, a: '2' });
  const lease = { scope: '/third-party/governed', mode: 'exclusive', ttlSeconds: 600 };
  const { fencingToken } = (await server.api('POST', '/leases', lease)).body;
  expect((await clone.tryPush()).refusal).toMatch(/LEASE|FENC/);
  await clone.push(undefined, `--push-option=fence=${fencingToken}`);
});

test('GC with no grace keeps every branch and tag of a push that is under way', async () => {
  const clone = await ready('/third-party/collected', { a: 'main' });
  await clone.git('switch', '--create', 'topic');
  await clone.commit({ a: 'only on the topic' });
  await clone.git('tag', '--message', 'Release', 'v1');
  server.failpoints.arm('admit.before', 'hold');
  const pushing = clone.git('push', '--mirror', 'origin');
  await server.failpoints.reached('admit.before');
  expect((await server.api('POST', '/gc', { graceSeconds: 0 })).status).toBe(200);
  server.failpoints.release('admit.before');
  await pushing;
  expect(await (await server.clone('/third-party/collected')).git('show', 'v1:a')).toBe('only on the topic');
});

test('of two pushes that race for a side branch, one wins and the other is told', async () => {
  const one = await server.seed('/third-party/side', { a: '1' });
  const two = await ready('/third-party/side', { a: 'two' });
  server.failpoints.arm('swapRefs.before', 'hold');
  const loser = two.tryPush('HEAD:refs/heads/topic');
  await server.failpoints.reached('swapRefs.before');
  await one.push('HEAD:refs/heads/topic');
  server.failpoints.release('swapRefs.before');
  expect((await loser).refusal).toBe('STALE_REF');
  expect(await one.git('ls-remote', 'origin', 'topic')).toContain(await one.head());
});

test('an attach moves its refs and the root together and once, though its worker dies as it lands', async () => {
  const clone = await ready('/third-party/crash', { a: '1' });
  await clone.git('tag', 'v1');
  const { operationId } = await server.killWorkerAt('land.beforeCommit', () => clone.push('main', '--tags'));
  await expectLandedOnce(server, operationId);
  expect(await clone.lines('ls-remote', '--refs', 'origin')).toHaveLength(2);
});

test('a side branch moves once, though the worker dies just after it moved', async () => {
  const clone = await server.seed('/third-party/crash-side', { a: '1' });
  const { operationId } = await server.killWorkerAt('swapRefs.after', () => clone.push('HEAD:refs/heads/topic'));
  expect(await server.sql('SELECT action FROM audit_log WHERE operation_id = $1', [operationId])).toEqual([
    { action: 'attach.done' },
  ]);
  expect(await clone.git('ls-remote', 'origin', 'topic')).toContain(await clone.head());
});
