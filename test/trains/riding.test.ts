import {
  commitAndPropose,
  commitByApi,
  Issuer,
  proposalOf,
  propose,
  read,
  review,
  setPolicy,
  TEN_LINES,
  untilState,
} from '../proposals/support';
import { expectWhole, until, useServer } from '../support';
import {
  checked,
  namesIn,
  offer,
  offerAll,
  runOf,
  runsAt,
  statesOf,
  SteppedRunner,
  TOKENS,
  trainAt,
  untilPlanned,
} from './support';

const server = useServer({ tokens: TOKENS });

test('each rider is tested on top of those ahead, all at once, and they land in order', async () => {
  const runner = await checked(server, '/order');
  const ids = await offerAll(server, '/order', 'a', 'b', 'c');
  const runs = await runner.takeMany(3);
  expect(runs.map(namesIn)).toEqual(['a first', 'a b first', 'a b c first']);
  expect(await trainAt(server, '/order')).toMatchObject({
    check: 'test',
    jobs: 8,
    riders: ids.map((proposalId, n) => ({ proposalId, subject: runs[n].subject, run: { id: runs[n].id } })),
  });

  await runner.end(runs[2], 0);
  await runner.end(runs[1], 0);
  await untilPlanned(server);
  expect(await statesOf(server, ids)).toEqual(['blocked', 'blocked', 'blocked']);
  await runner.end(runs[0], 0);

  await untilState(server, ids[2], 'integrated');
  const root = await server.clone('/');
  expect((await root.lines('log', '-3', '--format=', '--name-only')).reverse()).toEqual([
    'order/a',
    'order/b',
    'order/c',
  ]);
  expect(await runsAt(server, '/order')).toMatchObject(runs.map(() => ({ state: 'passed', landed: true, try: 1 })));
  await expectWhole(server);
});

test('a failure rejects only its own change, once that is at the front, and those behind go on without it', async () => {
  const runner = await checked(server, '/blame');
  const ids = await offerAll(server, '/blame', 'a', 'bad', 'c');
  const [first, second, third] = await runner.takeMany(3);

  await runner.end(second, 1, 'ok 1\n\x1b[31mnot ok 2\x1b[0m\n');
  const again = await runner.take();
  expect(namesIn(again)).toBe('a c first');
  expect(await runOf(server, third)).toMatchObject({ state: 'cancelled' });
  expect(await statesOf(server, ids)).toEqual(['blocked', 'blocked', 'blocked']);
  await Promise.all([runner.end(first, 0), runner.end(again, 0)]);

  await untilState(server, ids[2], 'integrated');
  expect(await statesOf(server, ids)).toEqual(['integrated', 'rejected', 'integrated']);
  const { refusal } = await proposalOf(server, ids[1]);
  expect(refusal.code).toBe('CHECK_FAILED');
  expect(refusal.hint).toContain(`| ok 1\n| not ok 2\nThe whole log: trunkline run log ${second.id}`);
});

test('a change that failed only behind a bad one lands', async () => {
  const runner = await checked(server, '/innocent');
  const ids = await offerAll(server, '/innocent', 'bad', 'b');
  const [first, second] = await runner.takeMany(2);
  await runner.end(second, 1);
  await runner.end(first, 1);

  expect(await runner.settle(ids)).toEqual(['rejected', 'integrated']);
});

test("a change to an input runs its user's check, on the footprint and nothing else", async () => {
  await commitByApi(server, '/libs', { 'log/index': '1', 'other/index': '1' });
  const runner = await checked(server, '/user', { inputs: ['/libs/log'] });

  expect(await commitByApi(server, '/libs', { 'other/index': '2' })).toMatchObject({ status: 200 });
  const library = await server.clone('/libs/log', 'dev');
  await library.commit({ bad: 'breaks its user' });
  expect(await library.tryPush()).toMatchObject({ refusal: 'POLICY_BLOCKED' });
  const { id } = await propose(library);
  const run = await runner.take();

  expect(run).toMatchObject({
    path: '/user',
    command: 'make test',
    files: ['libs/log/bad', 'libs/log/index', 'user/first'],
  });
  await runner.end(run, 1);
  await untilState(server, id, 'rejected');
  expect((await server.api('GET', '/policies?path=/libs/log')).body.items).toMatchObject([{ path: '/user' }]);
});

test('unrelated changes never wait for each other, and a landing elsewhere runs nothing again', async () => {
  const [slow, quick] = [await checked(server, '/slow'), await checked(server, '/quick')];
  const [waiting, passing] = [await offer(server, '/slow', 'a'), await offer(server, '/quick', 'a')];
  const run = await slow.take();

  expect(await quick.settle([passing])).toEqual(['integrated']);
  await slow.end(run, 0);

  await untilState(server, waiting, 'integrated');
  expect(await runsAt(server, '/slow')).toHaveLength(1);
});

test("amending a message runs nothing again, and `-o wait` shows a failure's log", async () => {
  const runner = await checked(server, '/message');
  const clone = await server.clone('/message', 'dev');
  const { id } = await commitAndPropose(clone, { a: 'a' });
  await runner.end(await runner.take(), 1, 'expected 2, got 3\n');
  await untilState(server, id, 'rejected');
  await clone.git('commit', '--amend', '--message', 'Other words');

  const pushed = await propose(clone, 'wait');

  expect(pushed).toMatchObject({ id, refusal: 'CHECK_FAILED', stderr: expect.stringContaining('| expected 2, got 3') });
  expect(await runsAt(server, '/message')).toMatchObject([{ try: 1 }]);
});

test('riders that edit one file are merged, and one that conflicts stands aside until its rival lands or leaves', async () => {
  const runner = await checked(server, '/lines', {}, { files: { text: TEN_LINES } });
  const edit = (line: number, text: string) => ({ text: TEN_LINES.replace(`line ${line}`, text) });
  const ids = await offerAll(server, '/lines', edit(0, 'one'), edit(0, 'two'), edit(9, 'three'), edit(9, 'four'));
  expect((await trainAt(server, '/lines')).riders.map(({ conflictsWith }) => conflictsWith)).toEqual([
    null,
    ids[0],
    null,
    ids[2],
  ]);

  await server.api('POST', `/proposals/${ids[2]}/close`);

  expect(await runner.settle([ids[0], ids[1], ids[3]])).toEqual(['integrated', 'rejected', 'integrated']);
  expect((await proposalOf(server, ids[1])).refusal.code).toBe('CONFLICT');
  expect(await read(server, '/lines/text')).toBe(TEN_LINES.replace('line 0', 'one').replace('line 9', 'four'));
});

test('a proposal that waits for a review gets an early run, and boards behind the others even with a pass', async () => {
  const policy = { protectedPaths: [{ glob: 'guarded' }] };
  const runner = await checked(server, '/early', {}, { policy });
  const reviewed = await offer(server, '/early', 'guarded');
  await runner.end(await runner.take(), 0);
  const [rider] = await offerAll(server, '/early', 'a');
  const run = await runner.take();
  expect(namesIn(run)).toBe('a first');

  await review(server, await proposalOf(server, reviewed), 'lead');
  const behind = await runner.take();

  expect(namesIn(behind)).toBe('a first guarded');
  await Promise.all([runner.end(run, 0), runner.end(behind, 0)]);
  await untilState(server, reviewed, 'integrated');
  expect(await statesOf(server, [rider])).toEqual(['integrated']);
});

test('a request for changes takes a rider off, and it does not hold up the rest', async () => {
  const runner = await checked(server, '/objected');
  const [objected, behind] = await offerAll(server, '/objected', 'a', 'b');

  await review(server, await proposalOf(server, objected), 'lead', 'request-changes');
  await until(async () => (await trainAt(server, '/objected')).riders.length === 1);

  expect(await runner.settle([behind])).toEqual(['integrated']);
  expect(await server.files('/objected')).toEqual(['b', 'first']);
});

test('only the window is tested, and a new command voids the runs of the old one', async () => {
  const runner = await checked(server, '/window', { window: 2 });
  const ids = await offerAll(server, '/window', 'a', 'b', 'c');
  const old = await runner.takeMany(2);
  expect(await runner.claim(0)).toBeNull();
  await runner.end(old[1], 0);

  await setPolicy(server, '/window', { requiredChecks: [{ name: 'test', run: 'make all', window: 2 }] });
  await until(async () => (await runOf(server, old[0])).state === 'cancelled');

  expect(await runner.settle(ids)).toEqual(['integrated', 'integrated', 'integrated']);
  expect((await runsAt(server, '/window')).filter(({ landed }) => landed)).toHaveLength(3);
  expect(await runOf(server, old[1])).toMatchObject({ state: 'passed', landed: false });
});

test('lifting the policy lets its riders land', async () => {
  await checked(server, '/lifted');
  const ids = await offerAll(server, '/lifted', 'a', 'b');

  await setPolicy(server, '/lifted', {});

  for (const id of ids) await untilState(server, id, 'integrated');
  await until(async () => (await runsAt(server, '/lifted')).every(({ state }) => state === 'cancelled'));
});

test("an incremental run's parent commit is the footprint before the change", async () => {
  const runner = await checked(server, '/steps', { incremental: true });
  const ids = await offerAll(server, '/steps', 'a', 'b');
  const runs = await runner.takeMany(2);

  const changed = await Promise.all(
    runs.map(({ clone, commit }) => clone.git('diff', '--name-only', `${commit}^`, commit)),
  );

  expect(changed).toEqual(['steps/a', 'steps/b']);
  await Promise.all(runs.map((run) => runner.end(run, 0)));
  await untilState(server, ids[1], 'integrated');
});

test('with no runner, the push, the proposal, the train and doctor all give the command', async () => {
  const clone = await server.seed('/alone', { first: 'first' }, 'dev');
  await setPolicy(server, '/alone', { requiredChecks: [{ name: 'test', run: 'true' }] });

  const pushed = await commitAndPropose(clone, { a: 'a' });
  await untilPlanned(server);

  const hint = expect.stringContaining('trunkline runner');
  expect(pushed.stderr).toEqual(hint);
  expect((await proposalOf(server, pushed.id)).missing).toMatchObject([{ kind: 'check', hint }]);
  expect(await trainAt(server, '/alone')).toMatchObject({ jobs: 0, hint });
  expect((await server.api('GET', '/diagnosis')).body.checks).toContainEqual(
    expect.objectContaining({ name: 'runners', hint }),
  );
  expect((await fetch(`${server.url}/readyz`)).status).toBe(200);
  expect(await (await SteppedRunner.start(server, '/nowhere')).claim(0)).toBeNull();
});

test('an outside CI rides with `train: true`: it is told the predicted tree, and its failure shows its summary', async () => {
  const ci = new Issuer('ci');
  await commitByApi(server, '/outside', { first: 'first' });
  await setPolicy(server, '/outside', {
    requiredChecks: [{ name: 'test', train: true }],
    trustedIssuers: [ci.trusted],
  });
  const ids = await offerAll(server, '/outside', 'a', 'b', 'c');
  const [first, second, third] = await Promise.all(ids.map((id) => proposalOf(server, id)));

  const clone = await server.clone('/outside');
  await clone.git('fetch', 'origin', `refs/proposals/${second.id}/merge`);
  expect(await clone.lines('ls-tree', '--name-only', 'FETCH_HEAD')).toEqual(['a', 'b', 'first']);
  expect(await clone.head('FETCH_HEAD^{tree}')).toBe(second.missing[0].check.subject);
  await ci.attest(server, third, { passed: false, url: 'https://ci.example.com/7', summary: '2 tests failed' });
  await ci.attest(server, second);
  await ci.attest(server, first);

  const { refusal } = await untilState(server, third.id, 'rejected');
  expect(refusal.hint).toContain('| 2 tests failed\nThe whole log: https://ci.example.com/7');
  expect(await statesOf(server, ids)).toEqual(['integrated', 'integrated', 'rejected']);
});

test('an attested check with inputs and no train is of the pruned tree', async () => {
  const ci = new Issuer('ci');
  await commitByApi(server, '/attested', { 'app/first': '1', 'lib/first': '1', 'docs/first': '1' });
  await setPolicy(server, '/attested/app', {
    requiredChecks: [{ name: 'test', inputs: ['/attested/lib'] }],
    trustedIssuers: [ci.trusted],
  });
  const proposal = await proposalOf(server, await offer(server, '/attested/lib', 'a'));

  const clone = await server.clone('/attested/app');
  await clone.git('fetch', 'origin', `refs/proposals/${proposal.id}/merge`);
  expect(await clone.lines('ls-tree', '-r', '--name-only', 'FETCH_HEAD')).toEqual([
    'attested/app/first',
    'attested/lib/a',
    'attested/lib/first',
  ]);
  await commitByApi(server, '/attested/lib', { b: 'b' }).then(({ body }) => ci.attest(server, body));
  const moved = await until(async () => {
    const now = await proposalOf(server, proposal.id);
    return now.missing[0].check.subject !== proposal.missing[0].check.subject && now;
  });
  await ci.attest(server, moved);

  await untilState(server, proposal.id, 'integrated');
});
