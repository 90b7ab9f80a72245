import { expectLandedOnce, expectWhole, until, useCrashServer } from '../support';
import { age, holdPush, readyToPush, rootOf, stateOf, workflowResult } from './support';

const server = useCrashServer({ settings: { database: { idleTransactionSeconds: 2 } } });

test.each(['check.after', 'admit.after'])('replay revives no push that was cancelled at %s', async (failpoint) => {
  const push = await holdPush(server, await readyToPush(server, `/cancelled-${failpoint}`), failpoint);
  const root = await rootOf(server);
  await server.api('POST', `/operations/${push.operationId}/cancel`);
  expect(await push.pushed).toMatchObject({ refusal: 'CANCELLED' });

  await server.worker.kill();
  await server.startWorker();

  expect(await workflowResult(push.operationId)).toMatchObject({ state: 'cancelled' });
  expect(await rootOf(server)).toEqual(root);
  await expectWhole(server);
});

test('with no worker left, a push in a dead round is refused at its deadline, and never lands', async () => {
  const push = await holdPush(server, await readyToPush(server, '/orphan'), 'land.beforeCommit');
  const root = await rootOf(server);
  await server.worker.kill();

  await age(server, push.operationId, 60);

  expect(await push.pushed).toMatchObject({ refusal: 'DEADLINE_EXCEEDED' });
  await server.startWorker();
  expect(await workflowResult(push.operationId)).toMatchObject({ state: 'failed' });
  expect(await rootOf(server)).toEqual(root);
});

test('a worker frozen just before its commit loses the lock to another, and commits nothing when it wakes', async () => {
  const clone = await readyToPush(server, '/frozen', 2);
  const frozen = server.worker;
  server.failpoints.arm('land.beforeCommit', 'freeze');
  const pushed = clone.push();
  await server.failpoints.reached('land.beforeCommit');

  await server.startWorker();
  const { operationId } = await pushed;
  frozen.child.kill('SIGCONT');

  expect(await frozen.kill('SIGTERM')).toEqual([0, null]);
  await expectLandedOnce(server, operationId);
  await expectWhole(server);
});

test('a client that hangs up cancels nothing', async () => {
  const clone = await readyToPush(server, '/hung-up');
  const push = await holdPush(server, clone, 'claim.before');

  await server.restart();
  expect(await push.pushed).toMatchObject({ ok: false, refusal: undefined });
  await push.finish();

  await until(async () => (await stateOf(server, push.operationId)) === 'done');
  expect(await server.tip(clone.path)).toBe(await clone.head());
});
