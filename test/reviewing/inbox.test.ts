import { blockedOn, governed, untilJudgedAgain } from '../policy/support';
import {
  amend,
  commitAndPropose,
  integrate,
  Issuer,
  proposalOf,
  propose,
  review,
  untilState,
} from '../proposals/support';
import { until, useServer } from '../support';

const TOKENS = {
  dev: { roles: ['push', 'review'], groups: ['leads'] },
  ann: { roles: ['review'], groups: ['leads'] },
  bob: { roles: ['review'], groups: ['leads'] },
  narrow: { roles: ['review'], paths: ['/scoped/docs'] },
  pusher: { groups: ['leads'] },
};
const server = useServer({ tokens: TOKENS, settings: { auth: { anonymousRead: true } } });
const list = async (query, as) => (await server.api('GET', `/proposals?${query}`, undefined, { as })).body;
const idsOf = ({ items }) => items.map(({ id }) => id);
const hold = ({ id, head }, as) =>
  server.api('POST', `/proposals/${id}/reviews`, { head, decision: 'request-changes', hold: true }, { as });

/** Waits until the proposal is blocked, and in the inboxes of just these tokens. */
async function expectTurn({ id }, names: string[]) {
  const look = async () => {
    const inboxes = await Promise.all(Object.keys(TOKENS).map((name) => list('waitingFor=me', name)));
    return Object.keys(TOKENS).filter((_, index) => idsOf(inboxes[index]).includes(id));
  };
  await until(async () => (await look()).join() === names.join(), 20_000).catch(async () =>
    expect(await look()).toEqual(names),
  );
}

test('a proposal is in the inbox of whoever can move it on, as the turn passes back and forth', async () => {
  const clone = await governed(server, '/turns', { approvals: { min: 2, approvers: ['@leads'] } });
  const proposal = await blockedOn(server, ['approval'], clone, { a: '1' });
  await expectTurn(proposal, ['ann', 'bob']);
  await review(server, proposal, 'ann');
  expect(idsOf(await list('waitingFor=me', 'ann'))).not.toContain(proposal.id);
  await untilJudgedAgain(server, proposal);
  await expectTurn(proposal, ['bob']);
  await hold(proposal, 'bob');
  await expectTurn(proposal, ['dev']);

  await amend(clone, { a: '2' });
  const mended = await propose(clone);
  await expectTurn(proposal, ['ann', 'bob']);
  for (const name of ['ann', 'bob']) await review(server, mended, name);
  await untilState(server, proposal.id, 'integrated');
  await expectTurn(proposal, []);
});

test('an inbox goes by paths and by integrators, and has its own rejected proposals', async () => {
  const clone = await governed(server, '/scoped', { approvals: { min: 1 }, deniedPaths: ['secret'] });
  await expectTurn(await blockedOn(server, ['approval'], clone, { 'docs/a': '1' }), ['ann', 'bob', 'narrow']);
  await expectTurn(await blockedOn(server, ['approval'], clone, { b: '1' }), ['ann', 'bob']);
  await expectTurn(await commitAndPropose(clone, { secret: '1' }), ['dev']);
  const gated = await governed(server, '/gated', { integrators: ['bob'] });
  await expectTurn(await blockedOn(server, ['integrator'], gated, { a: '1' }), ['bob']);
  await expectTurn(await commitAndPropose(gated, { b: '1' }, 'draft', 'new'), []);
});

test('both lists give the oldest first with their age, page without a gap, and need a token', async () => {
  const clone = await governed(server, '/paged', { approvals: { min: 1 } }, 'pusher');
  const ids = [];
  for (const name of ['a', 'b', 'c', 'd']) ids.push((await commitAndPropose(clone, { [name]: '1' }, 'new')).id);
  await server.api('POST', `/proposals/${ids.pop()}/close`);
  await server.sql("UPDATE proposals SET created_at = now() - interval '2 hours' WHERE id = $1", [ids[0]]);

  for (const [query, as] of [
    ['waitingFor=me&path=/paged', 'ann'],
    ['owner=me', 'pusher'],
  ]) {
    const first = await list(`${query}&limit=2`, as);
    expect([...idsOf(first), ...idsOf(await list(`${query}&cursor=${first.next}`, as))]).toEqual(ids);
    expect(await list(query, null)).toMatchObject({ status: 401 });
  }
  expect((await list('owner=me&state=closed', 'pusher')).items).toHaveLength(1);
  const row = new RegExp(`AGE +TITLE\\n${ids[0]} +blocked +approval +pusher +/paged +2h `);
  expect((await server.cli(['proposal', 'list', '/paged', '--for-me'], { as: 'ann' })).stdout).toMatch(row);
  expect((await server.cli(['proposal', 'list', '--mine'], { as: 'pusher' })).stdout).toMatch(row);
});

test('a blocked push names only commands that its author can run', async () => {
  const checks = { requiredChecks: [{ name: 'test' }], trustedIssuers: [new Issuer('ci').trusted] };
  const clone = await governed(server, '/told', { approvals: { min: 1 }, integrators: ['bob'], ...checks });
  const first = await commitAndPropose(clone, { a: '1' });
  await hold(first, 'ann');
  const commandsIn = (text: string) => text.match(/(trunkline|git push) .*\S/g);
  const wait = `trunkline proposal wait ${first.id}`;

  const { stderr } = await propose(clone);
  expect(stderr).toMatch(/end of that hold[^]*1 approval[^]*go-ahead from bob[^]*check test/);
  expect(commandsIn(stderr)).toEqual([`git push origin HEAD:refs/for/main -o proposal=${first.id}`, wait]);

  await amend(clone, { a: '2' });
  const answered = (await propose(clone)).stderr;
  expect(answered).toContain("it is ann's turn");
  expect(commandsIn(answered)).toEqual([wait]);
});

test('a request waits for the state to change, and not for a proposal to be judged again', async () => {
  const clone = await governed(server, '/waited', { approvals: { min: 2 } });
  const proposal = await blockedOn(server, ['approval'], clone, { a: '1' });
  const wait = async (query) => (await server.api('GET', `/proposals/${proposal.id}?${query}`)).body;
  const [landed, command] = [wait('waitSeconds=300&state=blocked'), server.cli(['proposal', 'wait', `${proposal.id}`])];
  const changed = wait(`waitSeconds=300&revision=${proposal.revision}&state=blocked`);
  expect(await wait('waitSeconds=0.2')).toMatchObject({ state: 'blocked' });
  expect(await wait('waitSeconds=301')).toMatchObject({ status: 400 });

  await review(server, proposal, 'ann');
  expect(await changed).toMatchObject({ state: 'blocked', reason: expect.stringContaining('1 more approval') });
  await review(server, proposal, 'bob');

  expect(await landed).toMatchObject({ state: 'integrated' });
  expect(await command).toMatchObject({ code: 0, stdout: expect.stringContaining('is integrated') });
  expect(await wait('waitSeconds=300')).toMatchObject({ state: 'integrated' });
});

test("the command that waits ends at its timeout, at the author's turn, and when the proposal is closed", async () => {
  const proposal = await blockedOn(server, ['approval'], await governed(server, '/ended', { approvals: { min: 1 } }), {
    a: '1',
  });
  const wait = (...flags) => server.cli(['proposal', 'wait', `${proposal.id}`, ...flags]);
  const waiting = wait();
  expect(await wait('--timeout', '1')).toMatchObject({ code: 3, stdout: expect.stringContaining('1 approval') });
  await review(server, proposal, 'ann', 'request-changes');
  expect(await waiting).toMatchObject({ code: 3, stdout: expect.stringContaining('the changes that ann asked') });
  await server.api('POST', `/proposals/${proposal.id}/close`);
  expect(await wait()).toMatchObject({ code: 4 });
});

test('the queue, the doctor and the metrics count blocked proposals, by what they wait for and since when', async () => {
  for (const { id } of (await list('state=active', 'admin')).items) await server.api('POST', `/proposals/${id}/close`);
  const clone = await governed(server, '/counted', { approvals: { min: 2 }, integrators: ['bob'] });
  const older = await blockedOn(server, ['approval', 'integrator'], clone, { a: '1' });
  const newer = await blockedOn(server, ['approval', 'integrator'], clone, { b: '1' }, 'new');
  const backdate =
    "UPDATE proposals SET waits = jsonb_set(waits, '{approval}', to_jsonb(now() - interval '3 hours')) WHERE id = $1";
  await server.sql(backdate, [older.id]);
  await review(server, older, 'ann');
  await integrate(server, older.id, 'bob');
  await until(async () => {
    const { state, reason } = await proposalOf(server, older.id);
    return state === 'blocked' && reason === 'It waits for 1 more approval, for /counted.';
  });

  expect((await server.cli(['queue', 'show'])).stdout).toMatch(
    new RegExp(
      `2 blocked proposals.\\n.*\\napproval +2 +3h, proposal ${older.id}\\nintegrator +1 +\\d+[sm], proposal ${newer.id}`,
    ),
  );
  expect((await server.cli(['doctor'])).stdout).toMatch(
    /proposals +ok +2 blocked: 2 on approval for up to 3h, 1 on integrator/,
  );
  const metrics = await (await fetch(`${server.url}/metrics`)).text();
  for (const line of [
    'blocked 2',
    'waiting{kind="integrator"} 1',
    'waiting{kind="check"} 0',
    'waiting_oldest_seconds{kind="approval"} 10',
  ])
    expect(metrics).toContain(`trunkline_proposals_${line}`);
});

test('an override is off unless the settings allow it', async () => {
  const proposal = await blockedOn(server, ['approval'], await governed(server, '/off', { approvals: { min: 1 } }), {
    a: '1',
  });
  expect((await integrate(server, proposal.id, 'admin', { override: 'Please' })).body.code).toBe('OVERRIDE_DISABLED');
});

describe('where every push is reviewed', () => {
  const strict = useServer({ tokens: TOKENS, settings: { pushPolicy: 'review' } });

  test("a push to main is in the reviewers' inboxes until it is integrated", async () => {
    const inboxOf = async (as) => idsOf((await strict.api('GET', '/proposals?waitingFor=me', undefined, { as })).body);
    await strict.seed('/app', { a: '1' }, 'dev');
    expect(await Promise.all(['ann', 'narrow', 'dev', 'pusher'].map(inboxOf))).toEqual([[1], [], [], []]);
    await integrate(strict, 1, 'ann');
    expect(await inboxOf('bob')).toEqual([]);
  });
});
