import { Client, Connection } from '@temporalio/client';
import { Clone, useServer, until } from '../support';

const server = useServer();

test('an imported directory can be cloned with its history, and takes one commit and then three', async () => {
  const source = await Clone.init();
  await source.commit({ 'api/main.ts': 'one', 'web/index.html': 'one' }, 'Start');
  await source.commit({ 'web/index.html': 'two' }, 'Touch only the web');
  await source.commit({ 'api/main.ts': 'two' }, 'Improve the API');
  expect(await server.cli(['import', source.dir])).toMatchObject({ code: 0 });

  const api = await server.clone('/api');
  expect(await api.lines('log', '--format=%s')).toEqual(['Improve the API', 'Start']);

  const single = await api.commit({ 'main.ts': 'three' }, 'One commit');
  const first = await api.push();
  expect(await server.tip('/api')).toBe(single);
  for (const name of ['a', 'b', 'c']) await api.commit({ [name]: name });
  const second = await api.push();
  expect(second.stderr).toContain('git pull --rebase');

  const root = await server.clone('/');
  expect(await root.lines('log', '--first-parent', '-3', '--format=%s')).toEqual([
    'Land 3 commits at /api',
    'One commit',
    'Import history at /',
  ]);
  expect(await root.lines('ls-files')).toEqual(['api/a', 'api/b', 'api/c', 'api/main.ts', 'web/index.html']);
  await root.git('fsck', '--strict');

  const connection = await Connection.connect({ address: process.env.TEST_TEMPORAL_ADDRESS });
  const { workflow } = new Client({ connection });
  for (const { operationId } of [first, second]) {
    expect(await workflow.getHandle(operationId).result()).toMatchObject({ state: 'done' });
  }
  const query = `TrunklinePath = '/api' AND TaskQueue = '${server.name}'`;
  await until(async () => (await workflow.count(query)).count === 2);
  await connection.close();
});
