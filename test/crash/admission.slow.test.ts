import { Client } from 'pg';
import { section } from '../../git/pkt-line';
import { expectLandedOnce, expectWhole, until, useServer } from '../support';
import { age, allReadyToPush, holdPush, queueOf, queuePush, readyToPush, rootOf, workflowResult } from './support';

const WAIT_SECONDS = 600;
const server = useServer({
  settings: { limits: { queueDepth: 3, waitSeconds: WAIT_SECONDS }, queue: { graceSeconds: WAIT_SECONDS } },
});

const cancel = (operationId: string) => server.api('POST', `/operations/${operationId}/cancel`);

/** Sends a push's command again, as a client that lost the answer would. Stock git would see no need to. */
async function repeat(clone) {
  const command = `${clone.base} ${await clone.head()} refs/heads/main\0report-status side-band-64k`;
  const response = await fetch(`${server.url}${clone.path}.git/git-receive-pack`, {
    method: 'POST',
    headers: { Authorization: `Bearer ${server.secret()}`, 'Content-Type': 'application/x-git-receive-pack-request' },
    body: section([command]),
  });
  return response.text();
}

test('the queue takes rows up to its depth, refuses the next, and lands them in order', async () => {
  const [first, second, third, extra] = await allReadyToPush(server, '/d1', '/d2', '/d3', '/d4');
  const head = await holdPush(server, first, 'claim.before');
  const admitted = [head, await queuePush(server, second), await queuePush(server, third)];

  const refused = await extra.tryPush();
  expect(refused).toMatchObject({ refusal: 'QUEUE_FULL', stderr: expect.stringContaining('3 (limits.queueDepth)') });

  await head.finish();
  for (const { pushed } of admitted) expect(await pushed).toMatchObject({ ok: true });
  const order = await server.sql("SELECT operation_id FROM reflog WHERE path = '/' ORDER BY id DESC LIMIT 3");
  expect(order.map((step) => step.operation_id).reverse()).toEqual(admitted.map((push) => push.operationId));
  expect(await server.tip('/d4')).toBe(extra.base);
  expect(await extra.push()).toMatchObject({ operationId: refused.operationId });
});

describe('the wait for a turn', () => {
  test.each(['admit.before', 'claim.before'])('just under its limit at %s, a push lands', async (failpoint) => {
    const push = await holdPush(server, await readyToPush(server, `/under-${failpoint}`), failpoint);

    await age(server, push.operationId, WAIT_SECONDS - 15);

    expect(await push.finish()).toMatchObject({ ok: true });
  });

  test.each(['admit.before', 'claim.before'])('just over it at %s, a push never lands', async (failpoint) => {
    const clone = await readyToPush(server, `/over-${failpoint}`);
    const push = await holdPush(server, clone, failpoint);

    await age(server, push.operationId, WAIT_SECONDS);

    const stderr = expect.stringContaining('600 (limits.waitSeconds)');
    expect(await push.finish()).toMatchObject({ refusal: 'DEADLINE_EXCEEDED', stderr });
    expect(await workflowResult(push.operationId)).toMatchObject({ state: 'failed' });
    expect(await server.tip(clone.path)).toBe(clone.base);
  });

  test('does not end a push that is being landed', async () => {
    const [clone, other] = await allReadyToPush(server, '/running', '/expires');
    const push = await holdPush(server, clone, 'land.locked');
    const behind = await queuePush(server, other);

    await age(server, push.operationId, WAIT_SECONDS);
    await age(server, behind.operationId, WAIT_SECONDS);

    expect(await behind.pushed).toMatchObject({ refusal: 'DEADLINE_EXCEEDED' });
    expect(await push.finish()).toMatchObject({ ok: true });
  });
});

describe('a repeat', () => {
  test('gets its recorded result while the queue is paused, and a new push is refused', async () => {
    const [clone, other] = await Promise.all([readyToPush(server, '/repeat', 2), readyToPush(server, '/newcomer')]);
    const { operationId } = await clone.push();
    const squash = await server.tip('/repeat');
    await server.api('POST', '/queue/pause');

    const [answer, newcomer] = [await repeat(clone), await other.tryPush()];
    await server.api('POST', '/queue/resume');

    for (const part of [`operation ${operationId}`, squash.slice(0, 7), 'ok refs/heads/main'])
      expect(answer).toContain(part);
    expect(newcomer).toMatchObject({ refusal: 'QUEUE_PAUSED' });
    await expectLandedOnce(server, operationId);
  });

  test('joins a push that is waiting, while another push to its directory is refused', async () => {
    const clone = await readyToPush(server, '/joined');
    const rival = await server.clone('/joined');
    await rival.commit({ rival: 'work' });
    const push = await holdPush(server, clone, 'claim.before');
    server.failpoints.arm('operation.recorded', 'hold');
    const joined = clone.tryPush();
    await server.failpoints.reached('operation.recorded');
    server.failpoints.release('operation.recorded');

    expect(await rival.tryPush()).toMatchObject({ refusal: 'PATH_BUSY' });

    for (const answer of [await push.finish(), await joined])
      expect(answer).toMatchObject({ ok: true, operationId: push.operationId });
    await expectLandedOnce(server, push.operationId);
  });

  test('of a cancelled push is a new attempt, even while the old workflow is still open', async () => {
    const clone = await readyToPush(server, '/again');
    const push = await holdPush(server, clone, 'check.after');
    await cancel(push.operationId);
    const attempts = () =>
      server.sql('SELECT state FROM operations WHERE id = $1 ORDER BY attempt', [push.operationId]);

    const again = clone.tryPush();
    await until(async () => (await attempts()).length === 2);
    await push.finish();

    expect(await again).toMatchObject({ ok: true });
    expect(await attempts()).toEqual([{ state: 'cancelled' }, { state: 'done' }]);
  });
});

describe('when cancel and claim both wait for the control row', () => {
  async function race(path: string, order: ('cancel' | 'claim')[]) {
    const push = await holdPush(server, await readyToPush(server, path), 'claim.before');
    const root = await rootOf(server);
    const gate = new Client(server.databaseUrl);
    await gate.connect();
    await gate.query('BEGIN; SELECT FROM queue_control FOR UPDATE');
    const waiters = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
    const racing = {};
    for (const [ahead, who] of order.entries()) {
      racing[who] = who === 'cancel' ? cancel(push.operationId) : push.finish();
      await until(async () => (await server.sql(waiters)).length > ahead);
    }
    await gate.end();
    const [cancelled, pushed] = await Promise.all([racing['cancel'], racing['claim']]);
    const { state } = await workflowResult(push.operationId);
    await expectWhole(server);
    return { cancel: cancelled.status, ok: pushed.ok, state, moved: (await rootOf(server)).commit !== root.commit };
  }

  test('a cancel that is first wins, and nothing lands', async () => {
    const outcome = await race('/cancel-first', ['cancel', 'claim']);
    expect(outcome).toEqual({ cancel: 200, ok: false, state: 'cancelled', moved: false });
  });

  test('a claim that is first wins, and the cancel is refused', async () => {
    const outcome = await race('/claim-first', ['claim', 'cancel']);
    expect(outcome).toEqual({ cancel: 409, ok: true, state: 'done', moved: true });
  });
});

test('a pause lets the queue drain', async () => {
  const push = await holdPush(server, await readyToPush(server, '/drains'), 'claim.before');
  await server.api('POST', '/queue/pause');

  expect(await push.finish()).toMatchObject({ ok: true });

  expect(await queueOf(server)).toMatchObject({ paused: true, depth: 0 });
  await server.api('POST', '/queue/resume');
});
