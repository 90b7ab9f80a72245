import { commitByApi, proposalOf, read, review, setPolicy, TEN_LINES, untilState } from '../proposals/support';
import { expectWhole, until, useServer } from '../support';
import { checked, namesIn, offer, offerAll, runsAt, statesOf, SteppedRunner, TOKENS, untilPlanned } from './support';

const server = useServer({ tokens: TOKENS });
const ONE_JOB = { jobs: 1 };

test('one pass lands a whole batch, each member as its own commit, and the inner ones say how they were tested', async () => {
  const runner = await checked(server, '/whole', { batch: 4 }, ONE_JOB);
  const ids = await offerAll(server, '/whole', 'a', 'b', 'c', 'd');
  const run = await runner.take();
  expect(namesIn(run)).toBe('a b c d first');

  await runner.end(run, 0);

  await untilState(server, ids[3], 'integrated');
  expect(await runsAt(server, '/whole')).toMatchObject([{ proposals: ids, landed: true }]);
  const clone = await server.clone('/whole');
  const marks = await clone.git(
    'log',
    '-4',
    '--first-parent',
    '--reverse',
    '--format=%(trailers:key=Mono-Tested-With,valueonly,separator=)',
  );
  expect(marks.split('\n')).toEqual([ids[3], ids[3], ids[3]].map(String));
  expect(await server.files('/whole')).toEqual(['a', 'b', 'c', 'd', 'first']);
  await expectWhole(server);
});

test('after a failure the batch is halved, and only the culprit is rejected', async () => {
  const runner = await checked(server, '/halved', { batch: 8 }, ONE_JOB);
  const names = ['a', 'b', 'c', 'd', 'e', 'bad', 'g', 'h'];
  const ids = await offerAll(server, '/halved', ...names);

  expect(await runner.settle(ids)).toEqual(names.map((name) => (name === 'bad' ? 'rejected' : 'integrated')));
  expect((await runsAt(server, '/halved')).filter((run) => run.try > 0).length).toBeLessThanOrEqual(5);
});

test('with runners to spare, no batch is made', async () => {
  const runner = await checked(server, '/spare', { batch: 8 });
  await offerAll(server, '/spare', 'a', 'b', 'c');

  expect((await runner.takeMany(3)).map(namesIn)).toEqual(['a first', 'a b first', 'a b c first']);
});

test('trains that have the same runners share their jobs, and make batches sooner', async () => {
  await commitByApi(server, '/shared', { 'one/first': '1', 'two/first': '1' });
  const runner = await SteppedRunner.start(server, '/shared', 2);
  for (const path of ['/shared/one', '/shared/two']) {
    await setPolicy(server, path, { requiredChecks: [{ name: 'test', run: 'test', batch: 4 }] });
    await offerAll(server, path, 'a', 'b');
  }

  expect((await runner.takeMany(2)).map(namesIn)).toEqual(['a b first', 'a b first']);
});

test('members that edit one file are merged beforehand', async () => {
  const runner = await checked(server, '/merged', { batch: 4 }, { ...ONE_JOB, files: { text: TEN_LINES } });
  const lines = [0, 4, 9];
  const ids = await offerAll(server, '/merged', ...lines.map((n) => ({ text: TEN_LINES.replace(`line ${n}`, 'new') })));

  expect(await runner.settle(ids)).toEqual(['integrated', 'integrated', 'integrated']);
  expect(await read(server, '/merged/text')).toBe(TEN_LINES.replace(/line [049]/g, 'new'));
  expect(await runsAt(server, '/merged')).toHaveLength(1);
});

test.each([
  ['is closed', (id: number) => server.api('POST', `/proposals/${id}/close`)],
  ['is objected to', async (id: number) => review(server, await proposalOf(server, id), 'lead', 'request-changes')],
])('if a member %s while its batch is in the queue, none lands on that pass', async (name, interfere) => {
  const path = `/${name.replaceAll(' ', '-')}`;
  const runner = await checked(server, path, { batch: 4 }, ONE_JOB);
  const ids = await offerAll(server, path, 'a', 'b', 'c');
  const run = await runner.take();
  server.failpoints.arm('trains.written', 'hold');
  await runner.end(run, 0);
  await server.failpoints.reached('trains.written');

  await interfere(ids[1]);
  server.failpoints.release('trains.written');
  const next = await runner.take();

  expect(await server.files(path)).toEqual(['first']);
  await runner.end(next, 0);
  expect(await runner.settle([ids[0], ids[2]])).toEqual(['integrated', 'integrated']);
  expect(await server.files(path)).toEqual(['a', 'c', 'first']);
  await expectWhole(server);
});

test('a round lands nothing on a pass that has gone, whatever the planner said', async () => {
  const runner = await checked(server, '/doubted', { batch: 4 }, ONE_JOB);
  const ids = await offerAll(server, '/doubted', 'a', 'b');
  const run = await runner.take();
  server.failpoints.arm('trains.written', 'hold');
  await runner.end(run, 0);
  await server.failpoints.reached('trains.written');

  await server.sql('DELETE FROM runs WHERE id = $1', [run.id]);
  server.failpoints.release('trains.written');
  await until(
    async () => (await server.sql("SELECT FROM operations WHERE kind = 'batch' AND verdict IS NULL")).length === 0,
  );

  expect(await server.files('/doubted')).toEqual(['first']);
  expect(await runner.settle(ids)).toEqual(['integrated', 'integrated']);
});

test('a batch waits for every check that governs any member', async () => {
  await commitByApi(server, '/both', { 'web/first': '1', 'api/first': '1' });
  await setPolicy(server, '/both', { requiredChecks: [{ name: 'lint', run: 'lint', batch: 4 }] });
  await setPolicy(server, '/both/api', { requiredChecks: [{ name: 'test', run: 'test', batch: 4 }] });
  const runner = await SteppedRunner.start(server, '/both', 1);
  const ids = [await offer(server, '/both/api', 'a'), await offer(server, '/both/web', 'b')];
  await untilPlanned(server);
  const runs = await runner.takeMany(2);

  await runner.end(
    runs.find(({ check }) => check === 'lint'),
    0,
  );
  await untilPlanned(server);
  expect(await statesOf(server, ids)).toEqual(['blocked', 'blocked']);
  await runner.end(
    runs.find(({ check }) => check === 'test'),
    0,
  );

  expect(await runner.settle(ids)).toEqual(['integrated', 'integrated']);
});

test('riders that are ready wait out a paused queue', async () => {
  const runner = await checked(server, '/paused');
  const [id] = await offerAll(server, '/paused', 'a');
  await server.api('POST', '/queue/pause');
  await runner.end(await runner.take(), 0);
  await untilPlanned(server);
  expect(await statesOf(server, [id])).toEqual(['blocked']);

  await server.api('POST', '/queue/resume');

  await untilState(server, id, 'integrated');
});
