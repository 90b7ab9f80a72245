import { proposalOf, untilState } from '../proposals/support';
import { expectWhole, until, useServer } from '../support';
import { checked, offerAll, runOf, SteppedRunner, TOKENS } from './support';

const server = useServer({ tokens: { ...TOKENS, keeper: { roles: ['admin'], paths: ['/mine'] } } });

const logOf = async ({ id }, query = '') => (await server.api('GET', `/runs/${id}/log${query}`)).body;

test('a failure is tried again as often as the check says, and a pass after it is flaky', async () => {
  const runner = await checked(server, '/flaky', { retries: 1 });
  const [id] = await offerAll(server, '/flaky', 'a');

  expect(await runner.end(await runner.take(), 1, 'one\n')).toMatchObject({ state: 'queued' });
  const run = await runner.end(await runner.take(), 0, 'two\n');

  expect(run).toMatchObject({ state: 'passed', flaky: true, try: 2, exitCode: 0 });
  await untilState(server, id, 'integrated');
  expect(await logOf(run)).toBe('one\n\n--- try 2 ---\ntwo\n');
  const actions = (await server.api('GET', '/audit?path=/flaky')).body.items.map(({ action }) => action).reverse();
  expect(actions.filter((action) => action.startsWith('run.'))).toEqual([
    'run.started',
    'run.requeued',
    'run.started',
    'run.passed',
  ]);
});

test('a retry by the owner lands a rejected proposal if it passes, even after a GC; a stranger may not ask', async () => {
  const runner = await checked(server, '/retry');
  const [id] = await offerAll(server, '/retry', 'a');
  const run = await runner.take();
  await runner.post(`/runs/${run.id}/result`, { try: run.try, outcome: 'timeout' });
  expect((await untilState(server, id, 'rejected')).refusal.message).toContain('it timed out');
  expect(await server.api('POST', '/gc', { graceSeconds: 0 })).toMatchObject({ status: 200 });

  expect((await server.api('POST', `/runs/${run.id}/retry`, undefined, { as: 'other' })).body.code).toBe('NOT_OWNER');
  expect((await server.api('POST', `/runs/${run.id}/retry`, undefined, { as: 'dev' })).body.state).toBe('queued');
  await runner.end(await runner.take(), 0);

  await untilState(server, id, 'integrated');
  expect((await server.api('POST', `/runs/${run.id}/retry`)).body.code).toBe('RUN_ENDED');
  await expectWhole(server);
});

test('cancelling tells the runner to stop, and rejects the proposal with a way on', async () => {
  const runner = await checked(server, '/cancel');
  const [id, behind] = await offerAll(server, '/cancel', 'a', 'b');
  const run = await runner.take();
  const heard = runner.post(`/runs/${run.id}/heartbeat`, { try: run.try, began: true, waitSeconds: 60 });

  await server.api('POST', `/runs/${run.id}/cancel`, undefined, { as: 'lead' });

  expect(await heard).toEqual({ stop: true });
  expect((await untilState(server, id, 'rejected')).refusal).toMatchObject({
    code: 'CHECK_CANCELLED',
    hint: `trunkline run retry ${run.id}`,
  });
  expect(await runner.settle([behind])).toEqual(['integrated']);
});

test('only the runner that holds a try can speak for it, and a runner can write nothing', async () => {
  const runner = await checked(server, '/held');
  const stranger = await SteppedRunner.start(server, '/held');
  await offerAll(server, '/held', 'a');
  const run = await runner.take();

  expect(await stranger.post(`/runs/${run.id}/log`, { try: 1, part: 0, text: 'forged' })).toEqual({ stop: true });
  expect(await stranger.end(run, 0)).toMatchObject({ state: 'running' });
  expect(await logOf(run)).toBe('');
  const clone = await server.clone('/elsewhere', runner.as);
  await clone.commit({ a: 'a' });
  expect(await clone.tryPush()).toMatchObject({ ok: false, stderr: expect.stringContaining('lacks the push role') });
});

test('a log is text, can be followed and read from an offset, takes a repeated part once, and is capped', async () => {
  const runner = await checked(server, '/logs');
  await offerAll(server, '/logs', 'a');
  const run = await runner.take();
  const send = (part: number, text: string) => runner.post(`/runs/${run.id}/log`, { try: 1, part, text });
  const followed = logOf(run, '?follow=true');

  await send(0, '\x1b]0;title\x07one\0\r\n');
  await send(0, 'one again');
  await send(1, 'é two\n');
  await send(2, 'x'.repeat(2 ** 21));
  await runner.end(run, 0);

  expect((await followed).slice(0, 11)).toBe('one\né two\nx');
  expect(Buffer.byteLength(await followed)).toBe(1.5 * 2 ** 20);
  expect((await logOf(run, '?offset=4')).slice(0, 5)).toBe('é two');
});

test('naming an input takes admin there too', async () => {
  const set = (input: string) =>
    server.api(
      'PUT',
      '/policies?path=/mine/app',
      { requiredChecks: [{ name: 'test', run: 'true', inputs: [input] }] },
      { as: 'keeper' },
    );

  expect((await set('/theirs')).body.code).toBe('OUT_OF_SCOPE');
  expect((await set('/mine/lib')).status).toBe(200);
});

test.each([
  [{ run: ' ' }, 'takes a shell command'],
  [{ run: 'x', inputs: ['libs/log'] }, 'takes a path from the root'],
  [{ run: 'x', inputs: ['/libs/*'] }, 'not a pattern'],
  [{ run: 'x', inputs: ['/libs/../x'] }, 'is not a valid path'],
  [{ run: 'x', bind: 'head' }, 'cannot be head'],
  [{ run: 'x', batch: 8, window: 4 }, 'is more than the window'],
  [{ run: 'x', train: false }, 'cannot be false'],
  [{ network: true }, 'needs run'],
  [{ batch: 2 }, 'needs run, or train: true'],
])('the check %j is refused', async (check, cause) => {
  const { status, body } = await server.api('PUT', '/policies?path=/bad', {
    requiredChecks: [{ name: 'test', ...check }],
  });

  expect([status, JSON.stringify(body)]).toEqual([400, expect.stringContaining(cause)]);
});

describe('a runner that falls silent', () => {
  const server = useServer({ tokens: TOKENS, settings: { runs: { silenceSeconds: 2, lostTries: 2 } } });

  test('fails no check: the run is queued again, and its late word counts for nothing', async () => {
    const runner = await checked(server, '/silent');
    const [id] = await offerAll(server, '/silent', 'a');
    const lost = await runner.claim(30);

    const again = await until(() => runner.claim(1));
    expect(again).toMatchObject({ id: lost.id, try: 2 });
    expect(await runner.end(lost, 1)).toMatchObject({ state: 'running' });
    expect(await runner.end(again, 0)).toMatchObject({ state: 'passed', flaky: false });
    await untilState(server, id, 'integrated');
  });

  test('too often has its run given up, with the reason', async () => {
    const runner = await checked(server, '/hopeless');
    const [id] = await offerAll(server, '/hopeless', 'a');
    const run = await runner.claim(30);
    await runner.post(`/runs/${run.id}/result`, { try: 1, outcome: 'lost', reason: 'the disk is full' });
    await runner.claim(30);

    await untilState(server, id, 'rejected');
    expect(await runOf(server, run)).toMatchObject({
      state: 'cancelled',
      reason: expect.stringContaining('fell silent'),
    });
    expect((await proposalOf(server, id)).refusal.code).toBe('CHECK_CANCELLED');
  });
});
