import { metric, runUpkeep, withTemporal, workflowResult } from '../crash/support';
import { commitByApi, proposalOf, review, rowsOf, setPolicy, untilState } from '../proposals/support';
import { until, useServer } from '../support';
import { blockedOn, governed, mint, revoke, TOKENS, untilJudgedAgain } from './support';

const server = useServer({ tokens: TOKENS });
const APPROVAL = { approvals: { min: 1 } };
/** Still a crowd once the first few have landed. Eight or fewer would all be woken at once. */
const CROWD = 16;

const integrationOf = async ({ id }) =>
  (await server.sql('SELECT integration_id FROM proposals WHERE id = $1', [id]))[0].integration_id;
const untilNoneIsDue = () => until(async () => (await server.sql('SELECT FROM wakeups')).length === 0);
const looks = () => metric(server, 'blocked_looks_total');

async function signalsTo(proposal) {
  const id = await integrationOf(proposal);
  const { events } = await withTemporal((client) => client.workflow.getHandle(id).fetchHistory());
  return events.filter((event) => event.workflowExecutionSignaledEventAttributes).length;
}

async function loseWorkflow(proposal) {
  const id = await integrationOf(proposal);
  await withTemporal((client) => client.workflow.getHandle(id).terminate());
}

describe('a crowd of blocked proposals', () => {
  const crowd = [];

  beforeAll(async () => {
    await governed(server, '/crowd', APPROVAL);
    for (let index = 0; index < CROWD; index++)
      await commitByApi(server, '/crowd', { [`f${index}`]: 'x' }, { as: 'dev' });
    crowd.push(...(await server.api('GET', '/proposals?path=/crowd&state=blocked')).body.items);
    expect(crowd).toHaveLength(CROWD);
  });

  test("is not looked at for a stranger's revocation or a landing elsewhere, and costs the reaper no workflow", async () => {
    await mint(server, 'stranger', ['push']);
    await revoke(server, 'stranger');
    await server.seed('/elsewhere', { a: 'a' });
    await until(
      async () =>
        (await server.sql('SELECT FROM outbox UNION ALL SELECT FROM event_marks WHERE handled < numbered')).length ===
        0,
    );
    await until(async () => (await server.api('POST', '/recover')).body.resumed === 0);

    expect(await server.sql('SELECT FROM wakeups')).toEqual([]);
    expect(await looks()).toBe(0);
    expect(await signalsTo(crowd[0])).toBe(0);
  });

  test('is looked at, and not woken, by an edit of its policy that changes nothing for it', async () => {
    await setPolicy(server, '/crowd', { ...APPROVAL, deniedPaths: ['**/*.key'] });

    await until(async () => (await looks()) >= CROWD);
    await untilNoneIsDue();
    expect(await Promise.all(crowd.map(signalsTo))).toEqual(crowd.map(() => 0));
  });

  test('wakes a few at a time, while a push and a review go ahead of it', async () => {
    const alone = await blockedOn(server, ['approval'], await governed(server, '/alone', APPROVAL), { a: 'a' });
    server.failpoints.arm('wake.claimed', 'hold');
    await setPolicy(server, '/crowd', {});
    await server.failpoints.reached('wake.claimed');

    await server.seed('/ahead', { a: 'a' });
    await review(server, alone, 'lead');
    await untilState(server, alone.id, 'integrated');
    expect((await server.files('/crowd')).length).toBeLessThan(CROWD / 2);

    server.failpoints.release('wake.claimed');
    for (const { id } of crowd) await untilState(server, id, 'integrated');
  });
});

test('a revocation wakes the proposals that its token reviewed', async () => {
  const proposal = await blockedOn(server, ['approval'], await governed(server, '/two', { approvals: { min: 2 } }), {
    a: 'a',
  });
  await review(server, proposal, await mint(server, 'leaver', ['review']));
  await until(async () => (await proposalOf(server, proposal.id)).missing[0].message.startsWith('1 '));
  const reviewed = await proposalOf(server, proposal.id);

  await revoke(server, 'leaver');

  expect((await untilJudgedAgain(server, reviewed)).missing[0].message).toMatch(/^2 /);
});

test('a proposal whose workflow was lost while it slept lands once it is approved', async () => {
  const proposal = await blockedOn(server, ['approval'], await governed(server, '/lost', APPROVAL), { a: 'a' });
  await loseWorkflow(proposal);

  await review(server, proposal, 'lead');
  await server.sql('UPDATE wakeups SET due_at = now()');

  await untilState(server, proposal.id, 'integrated');
});

test('the reaper finds, in its slow pass, a conflict that no event told of', async () => {
  const clone = await governed(server, '/drift', { protectedPaths: [{ glob: 'guarded' }] });
  const proposal = await blockedOn(server, ['approval'], clone, { guarded: 'a', 'first.txt': 'mine' });
  await (await server.clone('/drift')).commitAndPush({ 'first.txt': 'theirs' });

  await server.sql("UPDATE wakeup_mark SET began_at = now() - interval '1 hour'");
  await runUpkeep(server, 'reap');

  await untilState(server, proposal.id, 'rejected');
});

test('old settled rows are deleted, all but the one that a blocked proposal goes on from', async () => {
  const proposal = await blockedOn(server, ['approval'], await governed(server, '/old', { approvals: { min: 2 } }), {
    a: 'a',
  });
  await setPolicy(server, '/old', APPROVAL);
  await untilJudgedAgain(server, proposal);
  const rows = await rowsOf(server, await integrationOf(proposal));
  expect(rows).toHaveLength(2);
  await server.sql("UPDATE queue SET admitted_at = now() - interval '2 hours'");
  await server.seed('/young', { a: 'a' });

  await runUpkeep(server, 'expire');

  expect(await server.sql("SELECT id FROM queue WHERE path IN ('/old', '/crowd')")).toEqual([{ id: rows[1].id }]);
  expect(await server.sql("SELECT FROM queue WHERE path = '/young'")).toHaveLength(1);
  await review(server, proposal, 'lead');
  await untilState(server, proposal.id, 'integrated');
  expect(await server.sql('SELECT FROM proposal_files WHERE proposal_id = $1', [proposal.id])).toEqual([]);
  expect(await server.sql('SELECT FROM proposal_interests WHERE proposal_id = $1', [proposal.id])).toEqual([]);
});

test('a workflow that comes back after its row was deleted ends with the verdict', async () => {
  const clone = await server.seed('/late', { a: '0' });
  await clone.commit({ a: '1' });
  server.failpoints.arm('land.afterCommit', 'hold');
  const { operationId } = await clone.push();
  await server.sql('DELETE FROM queue WHERE operation_id = $1', [operationId]);
  server.failpoints.release('land.afterCommit');

  expect(await workflowResult(operationId)).toMatchObject({ state: 'done', landedCommit: await clone.head() });
});
