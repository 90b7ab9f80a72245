import { integrate, Issuer, proposalOf, read, review, setPolicy, untilState } from '../proposals/support';
import { useServer } from '../support';
import { audited, blockedOn, governed, kindsOf, TOKENS, untilJudgedAgain } from './support';

const server = useServer({ tokens: { ...TOKENS, narrow: { roles: ['review'], paths: ['/elsewhere'] } } });
const [ci, laptop] = [new Issuer('ci'), new Issuer('laptop')];

function tested(check = {}, more = {}) {
  const requiredChecks = [{ name: 'test', issuers: ['ci'], ...check }];
  return { requiredChecks, trustedIssuers: [ci.trusted, laptop.trusted], ...more };
}

/** A check, and an approval that holds the proposal back while the test moves things around it. */
const HELD = { approvals: { min: 1 }, agentAutonomy: { paths: ['**'] } };
const secondsAgo = (seconds: number) => new Date(Date.now() - seconds * 1000).toISOString();
const lacks = async ({ id }) => kindsOf((await server.api('GET', `/proposals/${id}/preview`)).body);

async function pass(proposal) {
  expect(await ci.attest(server, proposal)).toMatchObject({ status: 200 });
}

/** Lands another proposal in a directory whose policy wants the check. */
async function landBeside(path: string) {
  const rival = await blockedOn(server, ['check'], await server.clone(path, 'bot'), { 'rival.txt': 'rival' });
  await pass(rival);
  await untilState(server, rival.id, 'integrated');
}

test('a pass of the served candidate lands the proposal by itself, with just the tree that was tested', async () => {
  const parent = await server.seed('/serve', { 'lib/a.txt': 'a' }, 'dev');
  await server.seed('/serve/lib', { 'theirs.txt': 'theirs' }, 'other');
  await setPolicy(server, '/serve/lib', tested());
  const proposal = await blockedOn(server, ['check'], parent, { 'lib/mine.txt': 'mine', 'top.txt': 'top' });

  const tester = await server.clone('/serve/lib', 'second');
  await tester.git('fetch', '--quiet', 'origin', `refs/proposals/${proposal.id}/merge`);
  expect(await tester.lines('ls-tree', '--name-only', 'FETCH_HEAD')).toEqual(['a.txt', 'mine.txt', 'theirs.txt']);
  const tree = await tester.head('FETCH_HEAD^{tree}');
  expect(proposal.missing[0].check).toEqual({ name: 'test', bind: 'candidate', subject: tree, policyVersion: 1 });

  await ci.attest(server, proposal, {}, 'second');
  await untilState(server, proposal.id, 'integrated');
  await tester.git('pull', '--quiet');
  expect(await tester.head('HEAD^{tree}')).toBe(tree);
  expect(await audited(server, '/serve', 'proposal.attested')).toEqual(['second proposal.attested']);
});

test('a landing inside the directory voids a pass of the candidate, and one elsewhere does not', async () => {
  const proposal = await blockedOn(
    server,
    ['approval', 'check'],
    await governed(server, '/both/app', tested({}, HELD)),
    { a: 'a' },
  );
  await pass(proposal);
  const passed = await untilJudgedAgain(server, proposal);
  await server.seed('/both/neighbour', { b: 'b' });
  expect(await lacks(proposal)).toEqual(['approval']);

  await landBeside('/both/app');
  const renewed = await untilJudgedAgain(server, passed);
  expect(renewed.candidates[0].tree).not.toBe(proposal.candidates[0].tree);
  await review(server, proposal, 'lead');
  await pass(proposal);
  expect(kindsOf((await integrate(server, proposal.id, 'dev')).body)).toEqual(['check']);

  await pass(renewed);
  await untilState(server, proposal.id, 'integrated');
});

test('a pass of the head survives a clean merge, and does not follow to the next head', async () => {
  const clone = await governed(server, '/head', tested({ bind: 'head' }, HELD));
  const first = await blockedOn(server, ['approval', 'check'], clone, { a: 'a' });
  await pass(first);
  const next = await blockedOn(server, ['approval', 'check'], clone, {});
  expect(next.missing[1].check.subject).toBe(next.head);
  await pass(next);

  await landBeside('/head');
  await review(server, next, 'lead');
  await untilState(server, next.id, 'integrated');
  expect(await server.files('/head')).toEqual(['a', 'first.txt', 'rival.txt']);
});

test('a new version of the policy voids a pass, and refuses one made under the old', async () => {
  const proposal = await blockedOn(
    server,
    ['approval', 'check'],
    await governed(server, '/version', tested({}, HELD)),
    { a: 'a' },
  );
  await pass(proposal);
  await setPolicy(server, '/version', tested({}, HELD));
  expect(await lacks(proposal)).toEqual(['approval']);

  await setPolicy(server, '/version', tested());
  expect(await lacks(proposal)).toEqual(['check']);
  expect(await ci.attest(server, proposal)).toMatchObject({ status: 409, body: { code: 'POLICY_CHANGED' } });
});

test('a pass that is too old, or is of another directory, frees nothing', async () => {
  const policy = tested({ maxAgeSeconds: 3600 });
  const proposal = await blockedOn(server, ['check'], await governed(server, '/aged', policy), { a: 'a' });
  await setPolicy(server, '/twin', policy);
  for (const changes of [{ issuedAt: secondsAgo(3601) }, { path: '/twin' }]) {
    expect(await ci.attest(server, proposal, changes)).toMatchObject({ status: 200 });
  }
  expect(await lacks(proposal)).toEqual(['check']);

  await ci.attest(server, proposal, { issuedAt: secondsAgo(3000) });
  await untilState(server, proposal.id, 'integrated');
});

test('a failure rejects, an older pass does not undo it, and a newer one does', async () => {
  const clone = await governed(server, '/failed', tested());
  const proposal = await blockedOn(server, ['check'], clone, { a: 'a' });
  await ci.attest(server, proposal, { passed: false, issuedAt: secondsAgo(10) });
  expect((await untilState(server, proposal.id, 'rejected')).refusal.code).toBe('CHECK_FAILED');

  await ci.attest(server, proposal, { issuedAt: secondsAgo(20) });
  expect((await integrate(server, proposal.id, 'dev')).body.code).toBe('CHECK_FAILED');
  expect((await clone.tryPush()).refusal).toBe('CHECK_FAILED');
  expect(await read(server, '/failed/a')).toBeUndefined();

  await pass(proposal);
  expect(await integrate(server, proposal.id, 'dev')).toMatchObject({ status: 200 });
});

test('one pass frees every proposal that would give that tree', async () => {
  const first = await blockedOn(server, ['check'], await governed(server, '/same', tested()), { a: 'a' });
  const twin = await server.clone('/same', 'other');
  await twin.commit({ a: 'a' }, 'The same change');
  const second = await blockedOn(server, ['check'], twin, {});
  await server.api('POST', `/proposals/${first.id}/close`);

  await pass(first);
  await untilState(server, second.id, 'integrated');
});

describe('an attestation is refused, and nothing is kept, if it', () => {
  let proposal;
  beforeAll(async () => {
    proposal = await blockedOn(server, ['check'], await governed(server, '/wrong', tested()), { a: 'a' });
  });

  test.each([
    ['is signed with another key', new Issuer('ci'), {}, 'admin', 'not that of a trusted issuer'],
    ["is signed with another issuer's key", laptop, { issuer: 'ci' }, 'admin', 'not that of a trusted issuer'],
    ['comes from an issuer of other checks', laptop, {}, 'admin', 'laptop is not an issuer of test'],
    ['names an unknown check', ci, { check: 'lint' }, 'admin', 'no check named lint'],
    ['is dated in the future', ci, { issuedAt: secondsAgo(-86_400) }, 'admin', 'lies in the future'],
    ['is about another proposal', ci, { proposal: 9999 }, 'admin', 'is about proposal 9999'],
    ['does not say whether it passed', ci, { passed: 'yes' }, 'admin', 'passed'],
    ['comes with a token that cannot review', ci, {}, 'dev', 'lacks the review role'],
    ['comes with a token for other paths', ci, {}, 'narrow', 'only inside /elsewhere'],
  ])('%s', async (_fault, issuer, changes, as, cause) => {
    expect((await issuer.attest(server, proposal, changes, as)).body.detail).toContain(cause);
    expect(await proposalOf(server, proposal.id)).toMatchObject({ state: 'blocked', attestations: [] });
  });
});
