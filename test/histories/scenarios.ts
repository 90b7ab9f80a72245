// Not part of the suite. test/support/record-histories.mjs runs this file, and saves the histories that it leaves.
import { loadTemporalSettings } from '../../runtime/settings/temporal';
import * as workflows from '../../workflows';
import { OtherHost } from '../branches/host';
import { allReadyToPush, holdPush, queuePush, withTemporal } from '../crash/support';
import { Receiver } from '../events/support';
import { commitAndPropose, commitByApi, review, setPolicy, TEN_LINES, untilState } from '../proposals/support';
import { Clone, until } from '../support';
import { checked, offerAll } from '../trains/support';
import { useWorktrees } from '../worktrees/support';

const receiver = new Receiver();
const env = { RECEIVER_URL: '', RECEIVER_SECRET: receiver.secret, HOST_SECRET: '' };
beforeAll(async () => {
  await receiver.up();
  env.RECEIVER_URL = `http://127.0.0.1:${receiver.port}`;
});
afterAll(() => receiver.down());

const host = new OtherHost();
const mirrors = [];
beforeAll(async () => {
  await host.up();
  env.HOST_SECRET = host.secret;
  mirrors.push({ name: 'old-host', path: '/mirrored', url: await host.create('copy'), secret: '${env:HOST_SECRET}' });
});
afterAll(() => host.down());

const { server, checkout, create } = useWorktrees({
  env,
  tokens: { dev: {}, lead: { roles: ['review'] } },
  settings: {
    mirrors,
    events: { lingerSeconds: 1 },
    webhooks: [{ name: 'ci', url: '${env:RECEIVER_URL}', secret: '${env:RECEIVER_SECRET}' }],
  },
});

test('a push lands, waits for its turn, or is refused; a webhook fails once', async () => {
  receiver.answer = () => (receiver.requests.length === 1 ? 500 : 204);
  const [first, second] = await allReadyToPush(server, '/one', '/two');
  const held = await holdPush(server, first, 'claim.after');
  const waiting = await queuePush(server, second);
  await withTemporal(({ workflow }) =>
    until(async () => {
      const { events } = await workflow.getHandle(waiting.operationId).fetchHistory();
      return events.some((event) => event.timerFiredEventAttributes);
    }),
  );
  await Promise.all([held.finish(), waiting.pushed]);
  await first.git('commit', '--amend', '--message', 'Rewritten');

  expect((await first.tryPush(undefined, '--force')).refusal).toBe('NOT_FAST_FORWARD');
  await until(() => receiver.taken.length > 0);
});

test('an import lands; a mount takes its default branch and another', async () => {
  const source = await Clone.init(server.gitUrl('/imported'));
  await source.commit({ a: 'x' });
  await source.push('HEAD:refs/import/main');
  const mounted = await server.seed('/third-party/lib', { a: 'x' });

  expect(await mounted.tryPush('HEAD:refs/heads/side')).toMatchObject({ ok: true });
});

test('a directory moves', async () => {
  await server.seed('/before', { a: 'x' });

  expect(await server.api('POST', '/moves', { from: '/before', to: '/after' })).toMatchObject({ status: 200 });
});

test('a branch is stored, and a tag of it is refused', async () => {
  const clone = await server.seed('/branched', { a: 'x' });
  await server.api('PUT', '/policies?path=/branched', { branches: {} });
  await clone.commit({ a: 'y' });
  await clone.push('HEAD:refs/heads/side');

  expect((await clone.tryPush('HEAD:refs/tags/v1')).refusal).toBe('COMMIT_NOT_LANDED');
});

test('a mirror catches up', async () => {
  const clone = await server.seed('/mirrored', { a: 'x' });
  await until(async () => (await server.api('GET', '/mirrors')).body.items[0].behind === 0);

  expect(await host.refs('copy')).toEqual({ 'refs/heads/main': await clone.head() });
});

test('a proposal is a draft, lands, needs a full merge, or conflicts', async () => {
  const clone = await server.seed('/shared', { file: TEN_LINES });
  await commitByApi(server, '/shared', { file: TEN_LINES.replace('line 0', 'theirs') });
  await commitAndPropose(clone, { other: 'x' }, 'draft');

  expect(await commitAndPropose(clone, { file: TEN_LINES.replace('line 9', 'mine') })).toMatchObject({ ok: true });
  expect(await commitAndPropose(clone, { file: 'rewritten' })).toMatchObject({ refusal: 'CONFLICT' });
});

test('a blocked proposal goes on once approved, and ends once closed', async () => {
  const clone = await server.seed('/gated', { a: 'x' });
  await setPolicy(server, '/gated', { approvals: { min: 1 } });
  const approved = await commitAndPropose(clone, { b: 'x' });
  await review(server, approved, 'lead');
  await untilState(server, approved.id, 'integrated');
  const { id } = await commitAndPropose(clone, { c: 'x' });

  expect(await server.api('POST', `/proposals/${id}/close`)).toMatchObject({ status: 200 });
});

test('a batch lands, and a run that fails is tried again', async () => {
  const runner = await checked(server, '/checked', { batch: 2, retries: 1 }, { jobs: 1 });
  const ids = await offerAll(server, '/checked', 'a', 'b');
  await runner.end(await runner.take(), 1);

  expect(await runner.settle(ids)).toEqual(['integrated', 'integrated']);
});

test('a worktree is created, inspected, updated, merged and archived', async () => {
  const repo = await checkout();
  const tree = await create(repo);
  await repo.commit({ 'b.txt': 'theirs' });
  await tree.commit({ 'a.txt': 'mine' });
  await tree.show();

  for (const verb of ['update', 'merge', 'archive']) expect(await tree.post(verb)).toMatchObject({ status: 200 });
});

test('every schedule runs, and by then every workflow has run to its end', async () => {
  const { steps, schedules } = loadTemporalSettings(undefined, {});
  await withTemporal(async ({ workflow }) => {
    for (const name of Object.keys(schedules))
      await workflow.execute(name, { workflowId: name, taskQueue: server.name, args: [steps] });
    for (const type of Object.keys(workflows)) {
      const query = `WorkflowType = "${type}" AND ExecutionStatus != "Running"`;
      await until(async () => (await workflow.count(query)).count > 0).catch(() => {
        throw new Error(`no scenario runs the workflow ${type} to its end`);
      });
    }
  });
});
