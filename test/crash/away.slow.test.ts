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
