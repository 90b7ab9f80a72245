import { Client } from 'pg';
import { DatabaseProxy } from '../../bench/support/database-proxy';
import { GC_LOCK, LOCK_SPACE } from '../../db/locks';
import { holdPush, readyToPush } from '../crash/support';
import { Stream } from '../events/support';
import { probe } from '../operations/support';
import { expectLandedOnce, expectWhole, QUICK_RECOVERY, run, TestServer, until } from '../support';

/** The key on which node-pg-migrate makes other processes wait. */
const MIGRATION_LOCK = 7241865325823964;
const proxy = new DatabaseProxy();
const server = new TestServer({
  settings: { database: { silenceSeconds: 3, idleTransactionSeconds: 4 } },
  temporal: QUICK_RECOVERY,
});
const readiness = async () => JSON.parse((await probe(server.url, '/readyz')).text);

beforeAll(async () => {
  server.options.env = { DATABASE_URL: await proxy.start(server.databaseUrl) };
  await server.create();
});
afterEach(() => proxy.resume());
afterAll(() => server.stop().then(() => proxy.stop()));

test.each(['resume', 'abandon'] as const)(
  'a silence in mid-round fails /readyz and tells clients to try again; after "%s" the push lands once',
  async (ending) => {
    const push = await holdPush(server, await readyToPush(server, `/${ending}`), 'land.beforeCommit');
    proxy.silence();
    const pushed = push.finish();

    const [ready, read, clone] = await Promise.all([
      readiness(),
      server.api('GET', '/queue'),
      run('git', ['ls-remote', server.gitUrl('/')]),
    ]);
    expect(ready).toEqual({ ready: false, failing: ['postgres'] });
    expect(read).toMatchObject({ status: 503, body: { code: 'DATABASE_UNAVAILABLE' } });
    expect(read.headers.get('Retry-After')).toMatch(/^\d+$/);
    expect(clone.stderr).toMatch(/DATABASE_UNAVAILABLE[^]*Try again/);
    proxy[ending]();

    expect(await pushed).toMatchObject({ ok: true });
    await expectLandedOnce(server, push.operationId);
    await until(async () => (await readiness()).ready);
    const stream = await until(async () => {
      const opened = await Stream.open(server);
      return opened.response.statusCode === 200 && opened;
    });
    await until(() => server.seed(`/after-${ending}`, { a: '1' }));
    await until(() => stream.events.some(({ data }) => data.path === `/after-${ending}`));
    stream.response.destroy();
    await expectWhole(server);
  },
);

test('a push whose answer has begun is told when its database is lost or its query fails, and git ends', async () => {
  const clones = [await readyToPush(server, '/cancelled'), await readyToPush(server, '/lost')];
  const collector = new Client(server.databaseUrl);
  await collector.connect();
  try {
    await collector.query(`SELECT pg_advisory_lock(${LOCK_SPACE}, ${GC_LOCK})`);
    const pushes = clones.map((clone) => clone.tryPush());
    // By then each has been sent a keep-alive.
    const longWaits = `SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'
                       AND query_start < now() - interval '6 seconds'`;
    const [{ pid }] = await until(() => server.sql(longWaits).then((rows) => rows.length === 2 && rows));

    await server.sql('SELECT pg_cancel_backend($1)', [pid]);
    expect((await Promise.race(pushes)).stderr).toContain('The server failed during this push');
    proxy.silence();
    const answers = await Promise.all(pushes);

    expect(answers.map(({ refusal }) => refusal)).toEqual(['OUTCOME_UNKNOWN', 'OUTCOME_UNKNOWN']);
    expect(answers.map(({ stderr }) => stderr).join()).toContain('lost its database');
  } finally {
    await collector.end();
  }
  proxy.resume();
  for (const clone of clones) await until(async () => (await clone.tryPush()).ok);
});

test('SIGTERM ends a server whose database is silent, without waiting for the silence to be noticed', async () => {
  server.options.settings = { database: { silenceSeconds: 3600, idleTransactionSeconds: 3600 } };
  server.options.temporal = { worker: { shutdownGrace: '1s' } };
  await server.restart();
  const push = await holdPush(server, await readyToPush(server, '/stopped'), 'land.beforeCommit');
  proxy.silence();
  const pushed = push.finish();

  expect(await server.main.kill('SIGTERM')).toEqual([0, null]);
  expect(await pushed).toMatchObject({ ok: false, refusal: undefined });
});

test('a start on a silent database ends, and says why', async () => {
  server.options.settings = { database: { silenceSeconds: 1 } };
  proxy.silence();
  await expect(server.spawn('gateway').ready()).rejects.toThrow(/Cannot reach PostgreSQL.*no answer in 1 s\n$/);
});

test('a start waits for a long migration, and SIGTERM ends that wait', async () => {
  const fresh = new TestServer({ settings: { database: { silenceSeconds: 2 } } });
  await server.sql(`CREATE DATABASE ${fresh.name}`);
  const migrator = new Client(fresh.databaseUrl);
  await migrator.connect();
  await migrator.query(`SELECT pg_advisory_lock(${MIGRATION_LOCK})`);
  const [patient, stopped] = [fresh.spawn('gateway'), fresh.spawn('gateway')];
  try {
    const longWaits = `SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'
                       AND query_start < now() - interval '5 seconds'`;
    await until(async () => (await fresh.sql(longWaits)).length === 2);
    await stopped.kill('SIGTERM');
    expect(stopped.output).toContain('Stopped before the database was migrated.');

    await migrator.end();
    await patient.ready();
  } finally {
    await Promise.all([fresh.stop(), migrator.end()]);
  }
});
