import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { embeddedPostgresUrl } from '../../cli/embedded/postgres';
import { listProcesses } from '../../cli/embedded/processes';
import { expectLandedOnce, expectWhole, QUICK_RECOVERY, until, useServer } from '../support';
import { age, allReadyToPush, holdPush, queuePush, readyToPush, stateOf } from './support';

// Reap runs at each start, and never again within a test.
const server = useServer({
  embedded: ['postgres', 'temporal'],
  temporal: { ...QUICK_RECOVERY, schedules: { reap: '365d' } },
});
beforeAll(async () => Object.assign(server, { databaseUrl: await embeddedPostgresUrl(server.dataDir) }));

const pidOf = (service: string) => Number(readFileSync(join(server.dataDir, `${service}.pid`), 'utf8'));

test.each([
  ['postgres', 'PostgreSQL'],
  ['temporal', 'Temporal'],
])('an embedded %s that dies in the middle of a push is restarted, and the push lands once', async (service, title) => {
  const push = await holdPush(server, await readyToPush(server, `/${service}-dies`, 2), 'land.beforeCommit');

  process.kill(pidOf(service), 'SIGKILL');
  await until(() => server.main.output.includes(`${title} is running again`));

  expect(await push.finish()).toMatchObject({ ok: true });
  await expectLandedOnce(server, push.operationId);
  await (await readyToPush(server, `/after-${service}`)).push();
  await expectWhole(server);
});

test('with Temporal’s state deleted, the server starts, loses nothing and settles what was unfinished', async () => {
  const clones = await allReadyToPush(server, '/u/running', '/u/queued', '/u/recorded', '/u/late');
  const history = await (await server.clone('/')).lines('rev-list', 'HEAD');
  const pushes = [
    await holdPush(server, clones[0], 'land.beforeCommit'),
    await queuePush(server, clones[1]),
    await holdPush(server, clones[2], 'operation.recorded'),
    await holdPush(server, clones[3], 'check.before'),
  ];
  const temporal = pidOf('temporal');
  server.main.child.kill('SIGSTOP');
  await age(server, pushes[3].operationId, 60);
  await server.main.kill();
  await until(async () => !(await listProcesses()).some(({ pid }) => pid === temporal));

  rmSync(join(server.dataDir, 'temporal'), { recursive: true });
  await server.restart();

  await expectWhole(server);
  const states = await Promise.all(pushes.map(({ operationId }) => stateOf(server, operationId)));
  expect(states).toEqual(['done', 'done', 'done', 'failed']);
  const root = await server.clone('/');
  expect((await root.lines('rev-list', 'HEAD')).slice(3)).toEqual(history);
  expect(await root.lines('ls-files', 'u/*/file-1')).toEqual([
    'u/queued/file-1',
    'u/recorded/file-1',
    'u/running/file-1',
  ]);
});
