import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { startPostgres } from '../../cli/embedded/postgres';
import { startTemporal } from '../../cli/embedded/temporal';
import { createLog } from '../../runtime/log';
import { loadTemporalSettings } from '../../runtime/settings/temporal';
import { CrashServer, expectWhole, scratch, until } from '../support';
import { holdPush, readyToPush, stateOf } from './support';

const options = { dataDir: scratch('services'), log: createLog('error') };
const { embedded, namespace } = loadTemporalSettings(undefined, {});
const ownTemporal = () => startTemporal({ ...options, ...embedded, namespace, searchAttributes: {} });

let postgres, temporal, server: CrashServer;
beforeAll(async () => {
  [postgres, temporal] = await Promise.all([startPostgres(options), ownTemporal()]);
  server = new CrashServer({
    embedded: ['postgres', 'temporal'],
    env: { DATABASE_URL: postgres.url, TEMPORAL_ADDRESS: temporal.address },
    temporal: { searchAttributes: false },
  });
  await Object.assign(server, { databaseUrl: postgres.url }).create();
});
afterAll(async () => {
  await Promise.all(server.processes.map((one) => one.kill()));
  await Promise.all([postgres.stop(), temporal.stop()]);
});

/** The gateway sets each attempt's deadline. */
async function restartGateway(waitSeconds: number) {
  server.options.settings.limits = { waitSeconds };
  await server.restart();
}

test('with Temporal down, a gateway starts, clones work, and a push is refused at its deadline for good', async () => {
  const clone = await readyToPush(server, '/app');
  await server.seed('/lib', { 'deep/file': 'never cloned before' });
  await temporal.stop();
  await restartGateway(1);

  expect(await server.files('/lib/deep')).toEqual(['file']);
  expect((await fetch(`${server.url}/readyz`)).status).toBe(503);
  const refused = await clone.tryPush();
  expect(refused).toMatchObject({
    refusal: 'DEADLINE_EXCEEDED',
    stderr: expect.stringContaining('Nothing was changed'),
  });

  [temporal] = await Promise.all([ownTemporal(), restartGateway(60)]);
  await server.seed('/lib', { later: 'work' });
  expect(await server.tip('/app')).toBe(clone.base);
  expect(await clone.push()).toMatchObject({ operationId: refused.operationId });
  await expectWhole(server);
});

test('with PostgreSQL away, a push is told that its outcome is unknown, and its operation tells the truth later', async () => {
  const clone = await readyToPush(server, '/unknown');
  await restartGateway(4);
  const push = await holdPush(server, clone, 'claim.after');

  await postgres.stop();

  const { refusal, stderr } = await push.pushed;
  expect(refusal).toBe('OUTCOME_UNKNOWN');
  expect(stderr).toContain(`trunkline op show ${push.operationId}`);
  expect(stderr).not.toContain('Nothing was changed');

  postgres = await startPostgres(options);
  await push.finish();
  await until(async () => (await stateOf(server, push.operationId)) === 'done');
  expect(await server.tip('/unknown')).toBe(await clone.head());
  await expectWhole(server);
});

test('with PostgreSQL stopped, and then recovering, requests are told to try again', async () => {
  const inCluster = (name: string) => join(options.dataDir, 'postgres', name);
  await restartGateway(60);
  const clone = await readyToPush(server, '/recovered');
  const tryAgain = { status: 503, body: { code: 'DATABASE_UNAVAILABLE' } };
  await postgres.stop();
  expect(await server.api('GET', '/queue')).toMatchObject(tryAgain);

  // A standby that takes no queries stays in recovery until it is promoted.
  writeFileSync(inCluster('standby.signal'), '');
  appendFileSync(inCluster('postgresql.auto.conf'), 'hot_standby = off\n');
  const starting = startPostgres(options);
  try {
    await until(() => server.sql('SELECT').catch(({ code }) => code === '57P03'));
    expect(await server.api('GET', '/queue')).toMatchObject(tryAgain);
    await expect(clone.push()).rejects.toThrow(/DATABASE_UNAVAILABLE[^]*Try again/);
  } finally {
    writeFileSync(inCluster('promote'), '');
    process.kill(Number.parseInt(readFileSync(inCluster('postmaster.pid'), 'utf8')), 'SIGUSR1');
    postgres = await starting;
  }

  expect(await clone.tryPush()).toMatchObject({ ok: true });
});
