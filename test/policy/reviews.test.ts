import { commitAndPropose, integrate, proposalOf, read, review, setPolicy, untilState } from '../proposals/support';
import { useServer } from '../support';
import { audited, blockedOn, governed, kindsOf, mint, revoke, TOKENS, untilJudgedAgain } from './support';

const server = useServer({ tokens: { ...TOKENS, narrow: { roles: ['review'], paths: ['/scoped/docs'] } } });
const REVIEWED = { approvals: { min: 1 } };

/** Asks again as the owner, which judges the proposal afresh, and gives the kinds of thing that it lacks. */
const lacks = async ({ id, owner }) => kindsOf((await integrate(server, id, owner)).body);

async function stackOn(path: string, { id }, as: string) {
  const clone = await server.clone(path, as);
  await clone.git('pull', '--quiet', 'origin', `refs/proposals/${id}/head`);
  return clone;
}

test('a blocked proposal lands by itself on its last approval, as the same operation, and all of it is audited', async () => {
  const clone = await governed(server, '/two', { approvals: { min: 2, approvers: ['lead', 'second'] } });
  const proposal = await blockedOn(server, ['approval'], clone, { 'a.txt': 'a' });
  expect(await server.api('GET', '/queue')).toMatchObject({ body: { depth: 0 } });
  for (const reviewer of ['admin', 'lead', 'lead']) await review(server, proposal, reviewer);
  expect((await untilJudgedAgain(server, proposal)).missing[0].message).toBe(
    '1 more approval from lead, second, for /two',
  );

  await review(server, proposal, 'second');
  expect(await untilState(server, proposal.id, 'integrated')).toMatchObject({ operationId: proposal.operationId });
  expect(await read(server, '/two/a.txt')).toBe('a');
  const reviewers = ['admin', 'lead', 'lead', 'second'].map((name) => `${name} proposal.reviewed`);
  expect(await audited(server, '/two', 'proposal.reviewed')).toEqual(reviewers);
  expect(await audited(server, '/two', 'proposal.blocked')).toContain('dev proposal.blocked');
});

test("nobody approves their own work, even inside another's proposal", async () => {
  const own = await blockedOn(server, ['approval'], await governed(server, '/own', REVIEWED, 'lead'), { 'a.txt': 'a' });
  expect(await review(server, own, 'lead')).toMatchObject({ status: 403, body: { code: 'SELF_APPROVAL' } });
  await server.api('POST', `/proposals/${own.id}/close`);

  const clone = await server.clone('/own', 'dev');
  await clone.git('pull', '--quiet', 'origin', own.head);
  const wrapped = await blockedOn(server, ['approval'], clone, { 'b.txt': 'b' });
  expect(await review(server, wrapped, 'lead')).toMatchObject({ status: 403, body: { code: 'SELF_APPROVAL' } });
  expect(await review(server, wrapped, 'other')).toMatchObject({ status: 403, body: { code: 'ROLE_REQUIRED' } });
  expect(await lacks(wrapped)).toEqual(['approval']);
});

test('a reviewer who approves a draft and then proposes its head has no approval', async () => {
  const draft = await commitAndPropose(await governed(server, '/taken', REVIEWED), { 'a.txt': 'a' }, 'draft');
  await review(server, draft, 'lead');
  const taken = await (await stackOn('/taken', draft, 'lead')).push('HEAD:refs/for/main');
  expect(taken.stderr).toContain('1 approval, for /taken');
});

test('the author of a commit that has landed may approve what builds on it', async () => {
  const lower = await blockedOn(server, ['approval'], await governed(server, '/landed', REVIEWED, 'lead'), { a: 'a' });
  const upper = await blockedOn(server, ['approval'], await stackOn('/landed', lower, 'dev'), { b: 'b' });
  await review(server, lower, 'second');
  await untilState(server, lower.id, 'integrated');
  expect(await lacks(upper)).toEqual(['approval']);

  expect(await review(server, upper, 'lead')).toMatchObject({ status: 200 });
  await untilState(server, upper.id, 'integrated');
});

test('an approval does not follow a proposal to its next head', async () => {
  const clone = await governed(server, '/stale', REVIEWED);
  const first = await commitAndPropose(clone, { 'a.txt': 'reviewed' }, 'draft');
  await review(server, first, 'lead');
  const next = await blockedOn(server, ['approval'], clone, { 'a.txt': 'not reviewed' });

  expect(next.id).toBe(first.id);
  expect(await review(server, first, 'lead')).toMatchObject({ status: 409, body: { code: 'HEAD_CHANGED' } });
  expect(await lacks(next)).toEqual(['approval']);
});

test("an approval counts only where its reviewer's token covers every changed file", async () => {
  const clone = await governed(server, '/scoped', REVIEWED);
  const inside = await blockedOn(server, ['approval'], clone, { 'docs/a': 'a' });
  await review(server, inside, 'narrow');
  await untilState(server, inside.id, 'integrated');

  const outside = await blockedOn(server, ['approval'], clone, { b: 'b' });
  expect(await review(server, outside, 'narrow')).toMatchObject({ status: 403, body: { code: 'OUT_OF_SCOPE' } });
  const across = await blockedOn(server, ['approval'], clone, { 'docs/c': 'c' });
  expect(await review(server, across, 'narrow')).toMatchObject({ status: 200 });
  expect(await lacks(across)).toEqual(['approval']);
});

test('a request for changes blocks with no policy, and holds up what is stacked on it, until its reviewer approves', async () => {
  const lower = await commitAndPropose(await server.seed('/asked', { a: 'a' }, 'dev'), { b: 'b' }, 'draft');
  await review(server, lower, 'lead');
  await review(server, lower, 'lead', 'request-changes');
  await review(server, lower, 'second');
  expect(await lacks({ ...lower, owner: 'dev' })).toEqual(['changes']);
  const upper = await blockedOn(server, ['changes'], await stackOn('/asked', lower, 'other'), { c: 'c' });

  await review(server, lower, 'lead');
  await Promise.all([lower, upper].map(({ id }) => untilState(server, id, 'integrated')));
});

test('a request for changes is shed by a new head, and not by proposing the same one again', async () => {
  const clone = await server.seed('/shed', { a: 'a' }, 'dev');
  const first = await commitAndPropose(clone, { b: 'b' }, 'draft');
  await review(server, first, 'lead', 'request-changes');
  await server.api('POST', `/proposals/${first.id}/close`, {}, { as: 'dev' });
  expect((await clone.push('HEAD:refs/for/main')).stderr).toContain('the changes that lead asked');

  expect((await commitAndPropose(clone, { b: 'mended' })).stderr).toContain('landed on /shed');
});

describe('a token that is revoked while a proposal waits', () => {
  test('lands nothing of its own', async () => {
    await governed(server, '/gone', REVIEWED);
    const clone = await server.clone('/gone', await mint(server, 'leaver', ['push']));
    const proposal = await blockedOn(server, ['approval'], clone, { 'a.txt': 'a' });
    await revoke(server, 'leaver');
    expect((await untilState(server, proposal.id, 'rejected')).refusal.code).toBe('TOKEN_REVOKED');

    await review(server, proposal, 'lead');
    expect((await integrate(server, proposal.id, 'lead')).body.code).toBe('TOKEN_REVOKED');
    expect(await read(server, '/gone/a.txt')).toBeUndefined();
  });

  test('loses its approval and its go-ahead', async () => {
    const clone = await governed(server, '/void', { approvals: { min: 2 }, integrators: ['fired'] });
    const fired = await mint(server, 'fired', ['review']);
    const proposal = await blockedOn(server, ['approval', 'integrator'], clone, { 'a.txt': 'a' });
    await review(server, proposal, fired);
    expect(kindsOf((await server.api('POST', `/proposals/${proposal.id}/integrate`, {}, { as: fired })).body)).toEqual([
      'approval',
    ]);

    await revoke(server, 'fired');
    await review(server, proposal, 'lead');
    expect(kindsOf((await server.api('GET', `/proposals/${proposal.id}/preview`)).body)).toEqual([
      'approval',
      'integrator',
    ]);
  });

  test('no longer holds it up', async () => {
    const draft = await commitAndPropose(await server.seed('/freed', { a: 'a' }, 'dev'), { b: 'b' }, 'draft');
    await review(server, draft, await mint(server, 'objector', ['review']), 'request-changes');
    expect(await lacks({ ...draft, owner: 'dev' })).toEqual(['changes']);
    await revoke(server, 'objector');
    await untilState(server, draft.id, 'integrated');
  });
});

test('only an integrator lands a change, by asking for it or by pushing it', async () => {
  const clone = await governed(server, '/released', { integrators: ['lead'] });
  const proposal = await blockedOn(server, ['integrator'], clone, { 'a.txt': 'a' });
  expect(await integrate(server, proposal.id, 'second')).toMatchObject({ status: 202 });
  expect(await integrate(server, proposal.id, 'lead')).toMatchObject({ status: 200 });

  await server.seed('/released', { 'b.txt': 'b' }, 'lead');
  expect(await server.files('/released')).toEqual(['a.txt', 'b.txt', 'first.txt']);
});

test("an agent lands small changes in its own paths, and others need approvals and its head's provenance", async () => {
  const agentAutonomy = { paths: ['docs/**'] };
  const clone = await governed(server, '/agents', { approvals: { minForAgents: 1 }, agentAutonomy }, 'bot');
  await clone.commitAndPush({ 'docs/a.md': 'a' });
  await setPolicy(server, '/agents', { approvals: { minForAgents: 1 }, agentAutonomy, requireAgentProvenance: true });
  await server.seed('/agents/by-hand', { 'a.txt': 'a' }, 'dev');

  const attach = ({ id, head }, as = 'bot') =>
    server.api('POST', `/proposals/${id}/provenance`, { head, model: 'a-model', task: 'Tidy up' }, { as });
  const first = await blockedOn(server, ['approval', 'provenance'], clone, { 'src/a.ts': 'a' });
  expect(await attach(first, 'dev')).toMatchObject({ status: 403 });
  await attach(first);
  const next = await blockedOn(server, ['approval', 'provenance'], clone, { 'src/b.ts': 'b' });
  expect(await attach(first)).toMatchObject({ status: 409 });

  await review(server, next, 'lead');
  await untilJudgedAgain(server, next);
  await attach(next);
  await untilState(server, next.id, 'integrated');
  expect((await proposalOf(server, next.id)).provenance).toEqual({ model: 'a-model', task: 'Tidy up', checks: [] });
});
