import { Client, Connection } from '@temporalio/client';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { startTemporal } from '../../cli/embedded/temporal';
import { createLog } from '../../runtime/log';
import { loadTemporalSettings } from '../../runtime/settings/temporal';
import { Workflows } from '../../runtime/workflows';
import { checkNamespace, ensureSearchAttributes } from '../../worker/namespace';
import { holdPush, readyToPush } from '../crash/support';
import { emit } from '../events/support';
import { expectLandedOnce, scratch, TestServer, until } from '../support';

const dataDir = scratch('temporal');
const defaults = loadTemporalSettings(undefined, {});
const { embedded, namespace } = defaults;
const start = () => startTemporal({ dataDir, log: createLog('error'), ...embedded, namespace, searchAttributes: {} });
const server = new TestServer({
  temporal: { schedules: { reap: '2s', gc: '365d' }, steps: { long: { heartbeatTimeout: '10m' } } },
  settings: { events: { lingerSeconds: 600 }, limits: { waitSeconds: 600 } },
});
let temporal, client: Client;

beforeAll(async () => {
  temporal = await start();
  const channelArgs = { 'grpc.max_reconnect_backoff_ms': 1000 };
  client = new Client({ connection: Connection.lazy({ address: temporal.address, channelArgs }) });
  server.options.env = { TEMPORAL_ADDRESS: temporal.address };
  await server.create();
});
afterAll(() => Promise.all([server.stop(), client.connection.close(), temporal.stop()]));

test('a long heartbeat timeout means few heartbeats', async () => {
  await emit(server, '/busy');
  const lastHeartbeat = async () => {
    const { raw } = await client.workflow.getHandle(`${server.name}-outbox`).describe();
    return raw.pendingActivities[0].lastHeartbeatTime?.seconds.toString();
  };
  const first = await until(lastHeartbeat);
  const reaps = async () => (await client.schedule.getHandle(`${server.name}-reap`).describe()).info.numActionsTaken;
  const before = await reaps();
  await until(async () => (await reaps()) >= before + 3);

  expect(await lastHeartbeat()).toBe(first);
});

test('a namespace that is absent is not taken for one that lacks search attributes', async () => {
  const workflows = new Workflows(client, { ...defaults, namespace: 'absent' }, false);
  await expect(checkNamespace(workflows)).rejects.toThrow(/namespace absent: .*not found/);
  await expect(ensureSearchAttributes(workflows)).rejects.toThrow(/^Cannot search .*not found/);
});

test('when Temporal loses its state under a running server, all comes back, and a push under way lands', async () => {
  const push = await holdPush(server, await readyToPush(server, '/lost'), 'check.before');
  await temporal.stop();
  await expect(ensureSearchAttributes(new Workflows(client, defaults, false))).rejects.toThrow(/^Cannot search/);
  rmSync(join(dataDir, 'temporal'), { recursive: true });
  temporal = await start();

  expect(await push.finish()).toMatchObject({ ok: true });
  await expectLandedOnce(server, push.operationId);
  const { action } = await until(() => client.schedule.getHandle(`${server.name}-gc`).describe());
  expect(action).toMatchObject({ workflowType: 'gc', taskQueue: server.name });
  await server.seed('/after', { a: '1' });
  await until(async () => (await client.workflow.count("TrunklinePath = '/after'")).count > 0);
  expect(server.processes).toHaveLength(1);
}, 240_000);
