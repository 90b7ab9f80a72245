import { commitByApi, proposalOf, propose, read, TEN_LINES, untilState } from '../proposals/support';
import { CrashServer, expectLandedOnce, expectWhole, failpointsIn, until } from '../support';
import { readyToPush, workflowResult } from './support';

const IN_WORKER = [
  'check.before',
  'check.after',
  'admit.before',
  'admit.after',
  'claim.before',
  'claim.after',
  'land.locked',
  'land.row.PATH',
  'land.objectsStored',
  'land.beforeCommit',
  'land.afterCommit',
];
const IN_TAKEOVER = 'takeover.beforeCommit';
const IN_GATEWAY = 'operation.recorded';

/** A server for each length of push, so that their waits for a new worker overlap. */
const lanes = [1, 3].map((commits) => ({
  commits,
  server: new CrashServer(),
}));
beforeAll(() => Promise.all(lanes.map(({ server }) => server.create())));
afterAll(() => Promise.all(lanes.map(({ server }) => server.stop())));

const at = (name: string, path: string) => name.replace('PATH', path.replaceAll('/', '_'));

async function expectOneLanding(server, clone, commits: number, operationId: string) {
  await expectLandedOnce(server, operationId);
  await clone.git('fetch', '--quiet');
  expect(await clone.lines('rev-list', 'origin/main')).toEqual([
    commits === 1 ? await clone.head() : expect.any(String),
    clone.base,
  ]);
  expect(await clone.head('origin/main^{tree}')).toBe(await clone.head('HEAD^{tree}'));
  await expectWhole(server);
}

async function survives(names: string[]) {
  const path = `/${names.join('/')}`;
  await Promise.all(
    lanes.map(async ({ server, commits }) => {
      const clone = await readyToPush(server, path, commits);
      const failpoints = names.map((name) => at(name, path));
      const { operationId } = await server.killWorkerAt(failpoints, () => clone.push());
      await expectOneLanding(server, clone, commits, operationId);
    }),
  );
}

test('these tests name every failpoint that a push passes, and every one in the queue', async () => {
  const { server } = lanes[0];
  const clone = await readyToPush(server, '/traced');
  // Events and the file index follow in workflows of their own, once the push has landed.
  const afterwards = failpointsIn('monorepo/events');

  const passed = (await server.failpoints.passedBy(() => clone.push())).filter((name) => !afterwards.includes(name));

  expect(passed).toEqual([IN_GATEWAY, ...IN_WORKER.map((name) => at(name, '/traced'))].sort());
  const inSource = failpointsIn('monorepo/queue', 'monorepo/operations', 'monorepo/push', 'activities/queue.ts');
  expect(inSource.filter((name) => !passed.includes(name))).toEqual([IN_TAKEOVER]);
});

test.each(IN_WORKER)('pushes of one commit and of three land once when the worker is killed at %s', (name) =>
  survives([name]),
);

test('they land once when the worker that takes over a dead round is killed too', () =>
  survives(['claim.after', IN_TAKEOVER]));

test('they land once when the gateway is killed before it starts the workflow, and the client repeats', async () => {
  await Promise.all(
    lanes.map(async ({ server, commits }) => {
      const clone = await readyToPush(server, '/gateway', commits);
      server.failpoints.arm(IN_GATEWAY, 'kill');

      const first = await clone.tryPush();
      await server.restart();
      const { operationId } = await clone.push();

      expect(first).toMatchObject({ ok: false, refusal: undefined });
      await expectOneLanding(server, clone, commits, operationId);
    }),
  );
});

describe('a proposal that needs a full merge', () => {
  /** One for each server. */
  const PAIRS = [
    ['publish.before', 'handOver.before'],
    ['publish.verified', 'handOver.after'],
    ['publish.beforeCommit', 'integrate.before'],
    ['publish.afterCommit', 'integrate.merged'],
    ['publish.after', 'integrate.after'],
  ];

  async function readyToPropose(server, path: string) {
    const clone = await server.seed(path, { shared: TEN_LINES });
    const theirs = await commitByApi(server, path, { shared: TEN_LINES.replace('line 0', 'theirs') });
    await clone.commit({ shared: TEN_LINES.replace('line 9', 'mine') });
    // The steps of that commit must not take a failpoint that is meant for the next.
    const earlier = await server.sql('SELECT id FROM operations WHERE path = $1', [path]);
    await Promise.all(earlier.map(({ id }) => workflowResult(id)));
    return { clone, theirs: theirs.body.landedCommit };
  }

  test('passes no failpoint of its own that these tests do not name', async () => {
    const { server } = lanes[0];
    const { clone } = await readyToPropose(server, '/traced-proposal');
    const inSource = failpointsIn('monorepo/proposals', 'activities/proposals.ts');

    const passed = await server.failpoints.passedBy(() => propose(clone));

    expect(passed.filter((name) => /^(publish|handOver|integrate)\./.test(name))).toEqual(PAIRS.flat().sort());
    expect([...PAIRS.flat(), 'wake.claimed']).toEqual(expect.arrayContaining(inSource));
  });

  test('that is blocked still lands when the worker is killed at wake.claimed', async () => {
    const { server } = lanes[0];
    const clone = await server.seed('/leased', { a: '0' });
    await clone.commit({ a: '1' });
    const { secret } = (await server.api('POST', '/tokens', { name: 'holder', roles: ['push'] })).body;
    const lease = { scope: '/leased', mode: 'exclusive', ttlSeconds: 600 };
    expect((await server.api('POST', '/leases', lease, { as: { secret } })).body).toMatchObject({ scope: '/leased' });
    const { id } = await propose(clone);
    const makeDue = () => until(async () => (await server.sql('UPDATE wakeups SET due_at = now() RETURNING 1')).length);
    await until(async () => (await server.sql('SELECT FROM wakeups')).length);
    await server.sql('UPDATE leases SET expires_at = now()');

    await server.killWorkerAt('wake.claimed', makeDue);
    await server.sql('UPDATE wakeups SET due_at = now()');

    await untilState(server, id, 'integrated');
  });

  test.each(PAIRS)('lands once when the worker is killed at %s, or at %s', async (one, other) => {
    await Promise.all(
      [one, other].map(async (name, lane) => {
        const { server } = lanes[lane];
        const path = `/${name}`;
        const { clone, theirs } = await readyToPropose(server, path);

        const pushed = await server.killWorkerAt(name, () => propose(clone));

        expect(pushed).toMatchObject({ ok: true });
        expect(await Promise.all(pushed.operationIds.map(workflowResult))).toMatchObject([
          { state: 'done', result: { proposalId: pushed.id } },
          { state: 'done', landedCommit: await server.tip(path) },
        ]);
        await expectLandedOnce(server, pushed.operationId);
        expect(await server.sql('SELECT FROM proposals WHERE head = $1', [pushed.head])).toHaveLength(1);
        expect(await proposalOf(server, pushed.id)).toMatchObject({ state: 'integrated' });
        await clone.git('pull', '--ff-only');
        expect(await clone.git('log', '-1', '--format=%P')).toBe(`${theirs} ${pushed.head}`);
        expect(await read(server, `${path}/shared`)).toBe(
          TEN_LINES.replace('line 0', 'theirs').replace('line 9', 'mine'),
        );
        await expectWhole(server);
      }),
    );
  });
});
