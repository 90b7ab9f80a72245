import { GC_LOCK, LOCK_SPACE } from '../../db/locks';
import { until, useServer, type Clone } from '../support';
import { manyFiles, startAgents, Store, unique } from './support';

const server = useServer();
const store = new Store(server);
const { failpoints } = server;

beforeAll(() => server.seed('/app', { 'main.ts': 'one' }));

/** Runs a GC with no grace, and `meanwhile` while it is stopped at the failpoint. */
async function duringGc(failpoint: string, meanwhile: () => Promise<unknown>) {
  failpoints.arm(failpoint, 'hold');
  const collecting = store.gc();
  await failpoints.reached(failpoint);
  await meanwhile().finally(() => failpoints.release(failpoint));
  return collecting;
}

/** Makes a directory from a commit and sends no objects, as a client may that believes the server has them. */
async function pushWithoutObjects(path: string, commit: string) {
  const command = `${'0'.repeat(40)} ${commit} refs/heads/main\0 report-status side-band-64k`;
  const response = await fetch(`${server.url}${path}.git/git-receive-pack`, {
    method: 'POST',
    headers: {
      Authorization: `Bearer ${server.secret()}`,
      'Content-Type': 'application/x-git-receive-pack-request',
      Connection: 'close',
    },
    body: `${(command.length + 4).toString(16).padStart(4, '0')}${command}0000`,
  });
  return response.text();
}

async function pushTo(clone: Clone, path: string) {
  await clone.git('remote', 'set-url', 'origin', server.gitUrl(path));
  return clone.push();
}

describe.each([
  ['loose', () => ({ 'dir/file': unique() })],
  ['packed', manyFiles],
])('%s garbage', (form, files) => {
  test('survives if it is pushed again after GC has marked it', async () => {
    const { clone, commit } = await store.refusedPush('/app', files());
    const other = await store.refusedPush('/app');

    await duringGc('gc.beforeLock', () => pushTo(clone, `/again/${form}`));

    expect([await store.hasWhole(commit), await store.has(other.commit)]).toEqual([true, false]);
  });

  test('survives if a push relies on it without sending it, and is still in flight', async () => {
    const { commit } = await store.refusedPush('/app', files());
    let answer: Promise<string>;
    failpoints.arm('claim.before', 'hold');

    await duringGc('gc.beforeLock', () => {
      answer = pushWithoutObjects(`/relies/${form}`, commit);
      return failpoints.reached('claim.before');
    });
    failpoints.release('claim.before');

    expect(await answer).toContain('ok refs/heads/main');
    expect(await store.hasWhole(commit)).toBe(true);
  });

  test('once deleted, cannot be relied on, though the server has just read it; it can be sent again', async () => {
    const { clone, commit } = await store.refusedPush('/app', files());
    expect(await pushWithoutObjects('/app/main.ts/below-a-file', commit)).toContain('ng refs/heads/main');
    await store.gc();

    expect(await pushWithoutObjects(`/late/${form}`, commit)).toContain('MISSING_OBJECTS');

    await pushTo(clone, `/late/${form}`);
    await store.repack();
    expect(await store.hasWhole(commit)).toBe(true);
  });
});

test('a commit that an operation named before it existed keeps the garbage that it reuses', async () => {
  const { clone, blob } = await store.refusedPush('/app');
  await store.repack();
  await clone.git('commit', '--amend', '--message', 'The same files in a commit that the server has not seen');
  failpoints.arm('check.before', 'hold');
  const early = pushWithoutObjects('/named', await clone.head());
  await failpoints.reached('check.before');

  await clone.git('remote', 'set-url', 'origin', server.gitUrl('/named'));
  let pushing: Promise<unknown>;

  await duringGc('gc.beforeLock', () => {
    pushing = clone.push();
    return until(async () => store.has(await clone.head()));
  });
  failpoints.release('check.before');
  await Promise.all([early, pushing]);

  expect(await store.has(blob)).toBe(true);
});

test('an old object that a refused push writes again has a new grace', async () => {
  const { clone, commit } = await store.refusedPush('/app');
  store.age(7200);
  await duringGc('gc.beforeLock', () => clone.tryPush(undefined, '--force'));
  expect(await store.hasWhole(commit)).toBe(true);
});

test('a view that is being made keeps the history that was copied for it', async () => {
  const parent = await server.seed('/copied', { 'inner/file': unique() });
  await parent.commitAndPush({ 'inner/file': unique() });
  failpoints.arm('view.prepared', 'hold');
  const cloning = server.clone('/copied/inner');
  await failpoints.reached('view.prepared');

  const collecting = store.gc();
  await until(async () =>
    (await server.api('GET', '/storage/progress')).body.progress?.includes('waiting for uploads'),
  );
  await parent.commitAndPush({ 'other.txt': 'a push lands while GC waits' });
  failpoints.release('view.prepared');
  await collecting;

  expect(await store.hasWhole(await (await cloning).head())).toBe(true);
});

test('a sweep that loses its locks puts the files back', async () => {
  const { commit } = await store.refusedPush('/app');
  failpoints.arm('discard.moved', 'hold');
  const collecting = store.gc();
  await failpoints.reached('discard.moved');
  expect(await store.has(commit)).toBe(false);

  failpoints.arm('gc.marked', 'hold');
  const holder = `SELECT pid FROM pg_locks JOIN pg_stat_activity USING (pid)
                  WHERE classid = ${LOCK_SPACE} AND objid = ${GC_LOCK} AND datname = current_database()`;
  await server.sql(`SELECT pg_terminate_backend((${holder}), 10000)`);
  failpoints.release('discard.moved');
  await failpoints.reached('gc.marked');

  expect(await store.hasWhole(commit)).toBe(true);
  failpoints.release('gc.marked');
  expect(await collecting).toMatchObject({ removedObjects: 3 });
});

test('with no grace and pushes running, it deletes refused objects and nothing that lands', async () => {
  const agents = await startAgents(server, ['/busy/a', '/busy/b', '/busy/c']);
  for (let round = 0; round < 3; round++) {
    const { blob } = await store.refusedPush('/app');
    await Promise.all([round > 0 && store.repack(), store.gc()]);
    expect(await store.has(blob)).toBe(false);
  }
  await agents.stop();
  for (const commit of agents.landed) expect(await store.hasWhole(commit)).toBe(true);
  await (await server.clone('/')).git('fsck', '--strict');
});

test('a worker that is killed halfway through a sweep loses nothing, and the next one finishes', async () => {
  const { commit } = await store.refusedPush('/app');
  await store.repack();
  const root = await server.tip('/');
  failpoints.arm('discard.moved', 'kill');
  await server.api('POST', '/gc', { graceSeconds: 0 }).catch(() => {});
  await server.restart();

  await store.gc();

  expect([await store.hasWhole(root), await store.has(commit)]).toEqual([true, false]);
  expect(store.packFiles('.pack')).toHaveLength(store.packFiles('.idx').length);
});
