import { untilState } from '../proposals/support';
import { expectWhole, failpointsIn, until, useCrashServer } from '../support';
import { checked, offer, offerAll, runsAt, TOKENS } from './support';

const server = useCrashServer({
  tokens: TOKENS,
  settings: { runs: { silenceSeconds: 5 } },
  temporal: { schedules: { reap: '2s' } },
});

const IN_WORKER = ['trains.planned', 'trains.written', 'batch.merged'];
const IN_QUEUE = ['admit.after', 'land.objectsStored', 'land.beforeCommit', 'land.afterCommit'];
const IN_GATEWAY = ['run.claimed', 'run.reported', 'run.ended'];

async function expectOneRoundOn(path: string, ids: number[]) {
  for (const id of ids) await untilState(server, id, 'integrated');
  const landings = await server.sql(
    'SELECT count(*), count(DISTINCT xmin::text) AS transactions FROM reflog WHERE path = $1 AND operation_id IN (SELECT integration_id FROM proposals WHERE id = ANY ($2))',
    [path, ids],
  );
  expect(landings).toEqual([{ count: String(ids.length), transactions: '1' }]);
  expect(await runsAt(server, path)).toMatchObject([{ state: 'passed', flaky: false, landed: true }]);
  await expectWhole(server);
}

test('these tests name every failpoint of the trains', () => {
  expect(failpointsIn('monorepo/trains')).toEqual([...IN_WORKER, ...IN_GATEWAY].sort());
});

test.each([...IN_WORKER, ...IN_QUEUE])(
  'a batch lands whole, and once, when the worker is killed at %s',
  async (name) => {
    const path = `/${name}`;
    const runner = await checked(server, path, { batch: 4 }, { jobs: 1 });
    const ids = await offerAll(server, path, 'a', 'b', 'c');
    const run = await runner.take();

    await server.killWorkerAt(name, () => runner.end(run, 0));

    await expectOneRoundOn(path, ids);
  },
);

test.each(IN_GATEWAY)('no check fails when the gateway is killed at %s', async (name) => {
  const path = `/${name}`;
  const runner = await checked(server, path);
  const id = await offer(server, path, 'a');
  server.failpoints.arm(name, 'kill');

  await expect(runner.claim(30).then((run) => runner.end(run, 0))).rejects.toThrow('fetch failed');
  await until(() => server.main.child.signalCode === 'SIGKILL');
  await server.restart();

  expect(await runner.settle([id])).toEqual(['integrated']);
  await expectOneRoundOn(path, [id]);
});
