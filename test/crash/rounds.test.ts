import { expectLandedOnce, expectWhole, TestServer, until, useServer } from '../support';
import { allReadyToPush, holdPush, metric, queueOf, queuePush, readyToPush, rootOf, runUpkeep } from './support';

const queue = { graceSeconds: 0.5, stuckTimeoutSeconds: 1 };
const server = useServer({ settings: { queue, database: { idleTransactionSeconds: 3 } } });

const reapUntil = (on: TestServer, found) =>
  until(async () => [await runUpkeep(on, 'reap')].find((reaped) => found(reaped)));

/** All that a round writes. */
const everything = () =>
  Promise.all(
    ['views', 'reflog', 'queue', 'operations', 'audit_log'].map((table) =>
      server.sql(`SELECT to_jsonb(t) - 'read_at' - 'parked' AS row FROM ${table} t ORDER BY 1`),
    ),
  );

test('a slow round is not reaped and keeps its lock, and past the stuck timeout it raises an alarm', async () => {
  const push = await holdPush(server, await readyToPush(server, '/slow'), 'land.locked');
  const takeovers = await metric(server, 'takeovers_total');

  const reaped = await reapUntil(server, ({ stuck }) => stuck?.heldSeconds > 3.5);

  expect(reaped).toMatchObject({
    tookOver: false,
    stuck: { process: `trunkline ${server.main.child.pid}`, ended: false },
  });
  expect(server.main.output).toContain('a round is stuck');
  expect(await metric(server, 'stuck_rounds_total')).toBeGreaterThan(0);
  expect(await push.finish()).toMatchObject({ ok: true });
  expect(await metric(server, 'takeovers_total')).toBe(takeovers);
});

test('the watchdog ends a stuck round, and its push still lands once', async () => {
  const watched = await TestServer.start({ settings: { queue: { ...queue, watchdog: true } } });
  try {
    const push = await holdPush(watched, await readyToPush(watched, '/stuck'), 'land.beforeCommit');

    expect(await reapUntil(watched, ({ stuck }) => stuck)).toMatchObject({ stuck: { ended: true } });

    await reapUntil(watched, ({ stuck }) => !stuck);
    expect(await push.finish()).toMatchObject({ ok: true });
    await expectLandedOnce(watched, push.operationId);
  } finally {
    await watched.stop();
  }
});

test('a fenced worker writes nothing, though the root is still as its claim recorded', async () => {
  const push = await holdPush(server, await readyToPush(server, '/fenced'), 'claim.after');
  const lostClaims = await metric(server, 'lost_claims_total');
  await reapUntil(server, ({ tookOver }) => tookOver);
  await server.api('POST', `/operations/${push.operationId}/cancel`);
  const before = await everything();

  expect(await push.finish()).toMatchObject({ refusal: 'CANCELLED' });
  await until(async () => (await metric(server, 'lost_claims_total')) > lostClaims);

  expect(await everything()).toEqual(before);
});

test('the takeover of a round notices a root that was written meanwhile', async () => {
  const push = await holdPush(server, await readyToPush(server, '/taken'), 'claim.after');
  const { commit } = await rootOf(server);
  await server.sql("UPDATE views SET commit = repeat('1', 40) WHERE path = '/'");

  await reapUntil(server, ({ tookOver }) => tookOver);

  expect(await push.pushed).toMatchObject({ refusal: 'QUEUE_BYPASS_DETECTED' });
  expect(await queueOf(server)).toMatchObject({ hardStopped: true, depth: 0 });
  await push.finish();
  await server.sql("UPDATE views SET commit = $1 WHERE path = '/'", [commit]);
  await server.api('POST', '/queue/clear-hard-stop');
  await expectWhole(server);
});

test.each(['check.after', 'admit.after', 'claim.after', 'land.beforeCommit', 'land.afterCommit'])(
  'a step that throws at %s runs again, and the push lands once',
  async (failpoint) => {
    const clone = await readyToPush(server, `/throws-${failpoint}`, 2);
    server.failpoints.arm(failpoint, 'throw');

    const { operationId } = await clone.push();

    await server.failpoints.reached(failpoint);
    await expectLandedOnce(server, operationId);
  },
);

describe('one bad row leaves the others of its round alone', () => {
  async function landTogether(parent: string, spoil: () => unknown) {
    const clones = await allReadyToPush(server, `${parent}/before`, `${parent}/bad`, `${parent}/after`);
    const head = await holdPush(server, clones[0], 'claim.before');
    const pushes = [head, await queuePush(server, clones[1]), await queuePush(server, clones[2])];
    await spoil();
    await head.finish();

    const answers = await Promise.all(pushes.map(({ pushed }) => pushed));
    expect(answers).toMatchObject([{ ok: true }, { refusal: 'SYSTEM_ERROR' }, { ok: true }]);
    expect((await server.files(parent)).filter((file) => file.endsWith('file-1'))).toEqual([
      'after/file-1',
      'before/file-1',
    ]);
    await expectWhole(server);
  }

  test('when deciding it keeps throwing', () =>
    landTogether('/decide', () => server.failpoints.arm('land.row._decide_bad', 'throw-always')));

  test('when PostgreSQL refuses what it writes', () =>
    landTogether('/write', () => server.sql("ALTER TABLE reflog ADD CHECK (path <> '/write/bad') NOT VALID")));
});
