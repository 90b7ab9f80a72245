import { Clone, useServer } from '../support';
import { landTogether, untilQueued, viewTips } from './support';
import { get, Pack, rawPush } from './wire';

const server = useServer({ settings: { views: { historyCommits: 3 } } });
const subjects = async (path: string) => (await server.clone(path)).lines('log', '--format=%s');

test('a clone keeps working after its parent directory changes it (I1)', async () => {
  const parent = await server.seed('/app', { 'web/index.html': 'hello' });
  const child = await server.clone('/app/web');
  const old = await child.head();
  await child.commit({ 'mine.txt': 'local work' });
  await parent.commitAndPush({ 'web/theirs.txt': 'from above' });

  await child.git('pull', '--rebase');
  await child.git('push');
  await parent.git('pull', '--ff-only');

  expect(await child.head('HEAD~2')).toBe(old);
  expect(await parent.lines('ls-files')).toEqual(['web/index.html', 'web/mine.txt', 'web/theirs.txt']);
});

test('a landing moves each view whose tree changed by one step, and no other (I2a, I3)', async () => {
  const directories = ['my_lib', 'my_lib/b', 'my_lib/b/c', 'my_lib/same', 'myXlib', 'my_lib2', 'my_lib-x', 'my%'];
  await server.seed('/near', Object.fromEntries(directories.map((name) => [`${name}/file`, name])));
  await Promise.all(directories.map((name) => server.tip(`/near/${name}`)));
  const clone = await server.clone('/near/my_lib');
  const before = await viewTips(server);
  await clone.commitAndPush({ 'b/c/file': 'changed' });

  const after = await viewTips(server);
  const moved = Object.keys(after).filter((path) => after[path] !== before[path]);
  expect(moved.sort()).toEqual(['/', '/near', '/near/my_lib', '/near/my_lib/b', '/near/my_lib/b/c']);
  await clone.git('fetch', 'origin', ...moved.map((path) => after[path]));
  for (const path of moved) {
    const expected = `${before[path]} ${await clone.head(`${after['/']}:${path.slice(1)}`)}`;
    expect(await clone.git('show', '-s', '--format=%P %T', after[path])).toBe(expected);
  }
});

describe('a first view', () => {
  test('carries the newest commits that changed its directory, for log and blame', async () => {
    const parent = await server.seed('/past', { 'lib/a': 'one\n' });
    await parent.commitAndPush({ 'lib/a': 'one\ntwo\n' }, 'Two');
    await parent.commitAndPush({ other: 'x' }, 'Elsewhere');
    await parent.commitAndPush({ 'lib/a': 'one\ntwo\nthree\n' }, 'Three');
    await parent.commitAndPush({ 'lib/b': 'b' }, 'Four');

    const lib = await server.clone('/past/lib');
    const log = ['log', '-3', '--format=%s %an %aI'];
    expect(await lib.lines('log', '--format=%s %an %aI')).toEqual(await parent.lines(...log, '--', 'lib'));
    expect(await lib.git('blame', '--porcelain', '-L3,3', 'a')).toContain('summary Three');
  });

  test('is the same for everyone who asks at once', async () => {
    await server.seed('/crowd', { 'lib/a': 'a' });
    const tips = await Promise.all(Array.from({ length: 8 }, () => server.tip('/crowd/lib')));
    expect(new Set(tips)).toEqual(new Set([(await viewTips(server))['/crowd/lib']]));
    expect(await server.sql(`SELECT FROM reflog WHERE path = '/crowd/lib'`)).toHaveLength(1);
  });

  test('catches up with what landed while it was being prepared', async () => {
    const parent = await server.seed('/busy', { 'lib/a': '0' });
    server.failpoints.arm('view.prepared', 'hold');
    const cloning = server.clone('/busy/lib');
    await server.failpoints.reached('view.prepared');
    await parent.commitAndPush({ 'lib/a': '1' }, 'Meanwhile');
    server.failpoints.release('view.prepared');

    const clone = await cloning;
    expect(await clone.lines('log', '--format=%s')).toEqual(['Meanwhile', 'Change lib/a']);
    expect(await clone.head('HEAD^{tree}')).toBe(await parent.head('HEAD:lib'));
  });

  test('that cannot be made is an error, never an empty repository', async () => {
    await server.seed('/faulty', { 'lib/a': '0' });
    server.failpoints.arm('view.prepared', 'throw');
    expect((await get(server, '/faulty/lib.git/info/refs?service=git-upload-pack')).status).toBe(500);
    expect(await server.files('/faulty/lib')).toEqual(['a']);
  });

  test('of a missing directory or a file is empty, with main unborn, and is not kept', async () => {
    await server.seed('/flat', { file: 'x' });
    for (const path of ['/flat/missing', '/flat/file']) {
      const clone = await Clone.from(server.gitUrl(path));
      expect(await clone.git('symbolic-ref', 'HEAD')).toBe('refs/heads/main');
      expect((await viewTips(server))[path]).toBeUndefined();
    }
  });
});

describe('a push that creates a directory', () => {
  const creation = (content: string) => {
    const pack = new Pack();
    return { to: pack.commit(pack.oneFile(content)), pack };
  };

  test('may meet the same files there, but not others', async () => {
    await server.seed('/taken', { 'same/file': 'x', 'other/file': 'y' });
    expect((await rawPush(server, '/taken/other', creation('x'))).refusal).toBe('DIRECTORY_EXISTS');
    expect((await rawPush(server, '/taken/same', creation('x'))).ok).toBe(true);
    expect(await server.tip('/taken/same')).toBe(creation('x').to);
  });

  test('is told if the view appeared while it waited, and its advice works', async () => {
    const parent = await server.seed('/race', { a: 'a' });
    const late = await server.clone('/race/new');
    await late.commit({ mine: 'x' });
    server.failpoints.arm('admit.before', 'hold');
    const pushing = late.tryPush();
    await server.failpoints.reached('admit.before');
    await parent.commitAndPush({ 'new/theirs': 'x' });
    await server.tip('/race/new');
    server.failpoints.release('admit.before');

    expect((await pushing).refusal).toBe('VIEW_APPEARED');
    await late.git('pull', '--rebase', 'origin', 'main');
    await late.push();
    expect(await server.files('/race/new')).toEqual(['mine', 'theirs']);
  });
});

describe('a tombstone', () => {
  test('refuses a push of its own, and continues when the directory comes back from above (I1)', async () => {
    const parent = await server.seed('/grave', { keep: 'x', 'lib/a': 'a', 'lib/deep/b': 'b' });
    const child = await server.clone('/grave/lib');
    const [last, deepLast] = [await child.head(), await server.tip('/grave/lib/deep')];
    await parent.commitAndPush({ lib: null });
    expect(await server.tip('/grave/lib')).toBeUndefined();
    const { refusal, stderr } = await child.tryPush();
    expect(refusal).toBe('TOMBSTONED');
    expect(stderr).toContain('a clone of its parent');

    await parent.commitAndPush({ 'lib/a': 'again', 'lib/deep/b': 'b' });
    await child.git('pull', '--ff-only');
    expect(await child.head('HEAD^')).toBe(last);
    expect(await server.tip('/grave/lib/deep')).toBe(deepLast);
  });

  test('is left when a file takes the place of the directory', async () => {
    const parent = await server.seed('/swap', { 'lib/a': 'a' });
    const commit = await server.tip('/swap/lib');
    parent.write({ lib: null });
    await parent.commitAndPush({ lib: 'now a file' });
    expect(await server.tip('/swap/lib')).toBeUndefined();
    expect(await server.sql(`SELECT commit FROM tombstones WHERE path = '/swap/lib'`)).toEqual([{ commit }]);
  });

  test('made earlier in the same round refuses a push that was already queued', async () => {
    const parent = await server.seed('/round', { keep: 'x', 'lib/a': 'a' });
    const child = await server.clone('/round/lib');
    await Promise.all([parent.commit({ lib: null }), child.commit({ a: 'b' })]);
    const results = await landTogether(server, [() => parent.tryPush(), () => child.tryPush()]);
    expect(results).toMatchObject([{ ok: true }, { refusal: 'TOMBSTONED' }]);
  });

  test('ends the recorded result of the push that made the directory', async () => {
    const child = await server.seed('/undone/lib', { a: 'a' });
    await (await server.clone('/undone')).commitAndPush({ lib: null });
    expect((await child.tryPush()).refusal).toBe('TOMBSTONED');
  });
});

test('a directory emptied from within leaves the root with its empty parents, and can be filled again', async () => {
  const clone = await server.seed('/hollow/inner', { a: 'a' });
  const parent = await server.clone('/hollow');
  const emptied = await clone.commitAndPush({ a: null });
  expect(await (await server.clone('/')).lines('ls-tree', '--name-only', 'HEAD')).not.toContain('hollow');
  expect(await server.tip('/hollow/inner')).toBe(emptied);

  await clone.commitAndPush({ b: 'b' });
  await parent.git('pull', '--ff-only');
  expect(await subjects('/hollow')).toEqual(['Change b', 'Change a', 'Change a']);
});

test('a view that does not match the root is repaired before the base is judged, and goes on (I1, I3)', async () => {
  const clone = await server.seed('/stale', { a: '0' });
  const old = await clone.lines('rev-parse', 'HEAD', 'HEAD^{tree}');
  await clone.commitAndPush({ a: '1' });
  await clone.commit({ b: 'mine' });
  server.failpoints.arm('claim.before', 'hold');
  const pushing = clone.tryPush();
  await untilQueued(server, 1);
  await server.sql(`UPDATE views SET commit = $1, tree = $2 WHERE path = '/stale'`, old);
  server.failpoints.release('claim.before');
  expect((await pushing).refusal).toBe('STALE_VIEW');

  await clone.git('pull', '--rebase');
  await clone.push();
  expect(await clone.head('HEAD~2')).toBe(old[0]);
  expect(await clone.git('show', 'HEAD:a')).toBe('1');
});

test('a write to the root from outside the queue stops it, even for a push that changes nothing (I5)', async () => {
  const clone = await server.seed('/bypass', { a: '0' });
  const root = await server.clone('/');
  await server.sql(`UPDATE views SET commit = $1 WHERE path = '/'`, [await root.head('HEAD^')]);
  const before = await viewTips(server);
  await clone.commit({}, 'Nothing');
  expect((await clone.tryPush()).refusal).toBe('QUEUE_BYPASS_DETECTED');
  expect((await clone.tryPush()).refusal).toBe('QUEUE_STOPPED');
  expect(await viewTips(server)).toEqual(before);
});
