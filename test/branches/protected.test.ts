import { commitByApi, proposalOf, propose, review, setPolicy, TEN_LINES, untilState } from '../proposals/support';
import { useServer } from '../support';
import { namesIn, SteppedRunner, TOKENS, untilPlanned } from '../trains/support';
import { BRANCHES_ON, filesOn, proposeTo, pushBranch, refsAt, RELEASE, released } from './support';

const server = useServer({
  settings: { allowOverride: true },
  tokens: { ...TOKENS, narrow: { paths: ['/scoped/docs'] } },
});
const TEST = { name: 'test', run: 'make test' };

test('only an admin or an integrator cuts a release, at a commit of main, and no push rewrites it', async () => {
  const [dev, lead] = [await server.seed('/cut', { a: '1' }, 'dev'), await server.clone('/cut', 'lead')];
  const inner = await lead.commit({ a: 'never judged' });
  await lead.commit({ a: '2' });
  await propose(lead);
  await setPolicy(server, '/cut', { branches: {} });
  await pushBranch(dev, 'release/early');
  await setPolicy(server, '/cut', { ...BRANCHES_ON, integrators: ['lead'] });
  await lead.git('pull', '--quiet');
  await lead.commit({ a: '3' });

  expect((await pushBranch(dev, RELEASE)).refusal).toBe('BRANCH_PROTECTED');
  for (const commit of ['HEAD', inner])
    expect((await lead.tryPush(`${commit}:refs/heads/${RELEASE}`)).refusal).toBe('COMMIT_NOT_LANDED');
  await lead.push(`origin/main:refs/heads/${RELEASE}`);
  await lead.push('origin/main~:refs/heads/release/0.9');
  const admin = await server.clone('/cut');
  for (const refspec of [`+HEAD~:refs/heads/${RELEASE}`, `:refs/heads/${RELEASE}`])
    expect((await admin.tryPush(refspec)).refusal).toBe('BRANCH_PROTECTED');
  expect((await proposeTo(lead, 'release/early')).refusal).toBe('BRANCH_REFUSED');
  const { items } = (await server.api('GET', '/branches?path=/cut')).body;
  expect(items.map((one) => `${one.name} ${one.protected}`)).toEqual([
    'release/0.9 true',
    'release/1.0 true',
    'release/early false',
  ]);
});

test('a hotfix is reviewed, tested with the inputs of its release, landed and tagged, and main stays put', async () => {
  const lib = await server.seed('/lib', { old: '1' });
  const clone = await server.seed('/shop', { first: '1' }, 'dev');
  await clone.commitAndPush({ later: '1' });
  await lib.commitAndPush({ newer: '1' });
  await setPolicy(server, '/shop', { ...BRANCHES_ON, approvals: {}, requiredChecks: [{ ...TEST, inputs: ['/lib'] }] });
  await clone.git('reset', '--quiet', '--hard', 'HEAD~');
  await clone.git('push', server.gitUrl('/shop'), `HEAD:refs/heads/${RELEASE}`);
  const [runner, root] = [await SteppedRunner.start(server, '/shop'), await server.tip('/')];
  await clone.commit({ fix: '1' });

  const direct = await pushBranch(clone, RELEASE);
  const hotfix = await proposeTo(clone, RELEASE);
  const run = await runner.take();
  await runner.end(run, 0);
  expect(await proposalOf(server, hotfix.id)).toMatchObject({ state: 'blocked', branch: RELEASE });
  expect((await clone.tryPush('HEAD:refs/tags/v1.0.1')).refusal).toBe('COMMIT_NOT_LANDED');
  await review(server, hotfix, 'lead');
  await untilState(server, hotfix.id, 'integrated');
  await clone.push('HEAD:refs/tags/v1.0.1');

  expect(direct).toMatchObject({ refusal: 'POLICY_BLOCKED', stderr: expect.stringContaining(`refs/for/${RELEASE}`) });
  expect(run.files).toEqual(['lib/old', 'shop/first', 'shop/fix']);
  expect(await refsAt(clone)).toMatchObject({ [RELEASE]: hotfix.head, 'v1.0.1': hotfix.head });
  expect(await server.tip('/')).toBe(root);
  expect((await server.api('GET', `/blob?path=/shop/fix&rev=${RELEASE}`)).body).toBe('1');
});

test('a release has a train of its own, with batches, beside that of main', async () => {
  const clone = await released(server, '/busy', { requiredChecks: [{ ...TEST, batch: 4 }] });
  const runner = await SteppedRunner.start(server, '/busy', 1);
  const offer = async (name: string, target: string) => {
    await clone.git('reset', '--quiet', '--hard', 'origin/main');
    await clone.commit({ [name]: name });
    return (await proposeTo(clone, target)).id;
  };
  const ids = [await offer('m', 'main'), await offer('a', RELEASE), await offer('b', RELEASE)];
  await untilPlanned(server);
  const trains = (await server.api('GET', '/trains?path=/busy')).body.items;

  const [forMain, forRelease] = await runner.takeMany(2);
  await runner.end(forRelease, 0);
  await untilState(server, ids[2], 'integrated');
  await runner.end(forMain, 0);

  expect(trains.map(({ branch, riders }) => [branch?.name, riders.length])).toEqual([
    [undefined, 1],
    [RELEASE, 2],
  ]);
  expect([namesIn(forMain), namesIn(forRelease)]).toEqual(['first m', 'a b first']);
  expect(await runner.settle([...ids, await offer('bad', RELEASE)])).toEqual([
    ...ids.map(() => 'integrated'),
    'rejected',
  ]);
  expect([await filesOn(clone, 'main'), await filesOn(clone, RELEASE)]).toEqual([
    ['first', 'm'],
    ['a', 'b', 'first'],
  ]);
});

test('proposals that race for a release all merge, and a conflict is explained in its terms', async () => {
  await released(server, '/race', {}, { text: TEN_LINES });
  const clones = await Promise.all([0, 1, 2, 3].map(() => server.clone('/race', 'dev')));
  for (const [n, clone] of clones.entries())
    await clone.commit({ text: TEN_LINES.replace(`line ${(n % 3) * 4}`, `mine ${n}`) }, `Edit ${n}`);

  const pushed = await Promise.all(clones.slice(0, 3).map((clone) => proposeTo(clone, RELEASE, 'new')));
  const late = await proposeTo(clones[3], `${RELEASE}/topic`);

  expect(pushed).toMatchObject([{ ok: true }, { ok: true }, { ok: true }]);
  expect((await server.api('GET', `/blob?path=/race/text&rev=${RELEASE}`)).body.match(/mine/g)).toHaveLength(3);
  expect(late.stderr).toMatch(/conflicts with release\/1.0 in[^]*origin release\/1.0[^]*refs\/for\/release\/1.0/);
  const remove = (as: string) => server.api('DELETE', '/branches/release%2F1.0?path=/race', undefined, { as });
  expect([(await remove('dev')).body.code, (await remove('admin')).body.code]).toEqual([
    'ROLE_REQUIRED',
    'BRANCH_IN_USE',
  ]);
  await server.api('POST', `/proposals/${late.id}/close`, {});
  expect((await remove('admin')).status).toBe(200);
});

test('an approval for main is none for a release, and a request for changes follows the commit there', async () => {
  const clone = await released(server, '/twice', { approvals: {} });
  await clone.commit({ a: '1' });
  const approved = await propose(clone);
  await review(server, approved, 'lead');
  await untilState(server, approved.id, 'integrated');
  const again = await proposeTo(clone, RELEASE);
  await clone.commit({ b: '1' });
  await review(server, await propose(clone), 'lead', 'request-changes');

  const dodging = await proposeTo(clone, RELEASE, 'new');

  expect(await proposalOf(server, again.id)).toMatchObject({ state: 'blocked', missing: [{ kind: 'approval' }] });
  expect((await proposalOf(server, dodging.id)).missing).toContainEqual(expect.objectContaining({ kind: 'changes' }));
  const files = { c: '1' };
  const added = await commitByApi(server, '/twice', files, { as: 'dev', proposal: again.id, replace: true } as object);
  expect(added.body).toMatchObject({ id: again.id, branch: RELEASE, state: 'blocked' });
});

test("a release is no way round the policy of a directory below, a lease, or a token's paths", async () => {
  const clone = await released(server, '/scoped', {}, { 'docs/a': '1', 'pay/a': '1', 'keys/a': '1', 'held/a': '1' });
  await setPolicy(server, '/scoped/pay', { approvals: {} });
  await setPolicy(server, '/scoped/keys', { deniedPaths: ['*'] });
  const lease = await server.api(
    'POST',
    '/leases',
    { scope: '/scoped/held', mode: 'exclusive', ttlSeconds: 600 },
    { as: 'other' },
  );
  const narrow = await server.clone('/scoped', 'narrow');
  const tryBothWays = async (from: typeof clone, file: string) => {
    await from.git('reset', '--quiet', '--hard', 'origin/main');
    await from.commit({ [file]: '2' });
    const [direct, proposed] = [await pushBranch(from, RELEASE), await proposeTo(from, RELEASE, 'new')];
    const { state } = proposed.ok ? await proposalOf(server, proposed.id) : { state: proposed.refusal };
    return { id: proposed.id, outcomes: [direct.refusal, state] };
  };

  expect((await tryBothWays(clone, 'pay/a')).outcomes).toEqual(['POLICY_BLOCKED', 'blocked']);
  expect((await tryBothWays(clone, 'keys/a')).outcomes).toEqual(['POLICY_DENIED', 'POLICY_DENIED']);
  expect((await tryBothWays(narrow, 'other')).outcomes).toEqual(['OUT_OF_SCOPE', 'OUT_OF_SCOPE']);
  const held = await tryBothWays(clone, 'held/a');
  expect(held.outcomes).toEqual(['LEASE_HELD', 'blocked']);
  expect((await refsAt(clone))[RELEASE]).toBe(await clone.head('origin/main'));

  await server.api('DELETE', `/leases/${lease.body.id}`, undefined, { as: 'other' });
  await untilState(server, held.id, 'integrated');
  await clone.commit({ free: '1' });
  const tip = await clone.commit({ free: '2' });
  expect(await pushBranch(clone, RELEASE)).toMatchObject({ ok: true });
  expect((await refsAt(clone))[RELEASE]).toBe(tip);
});

test('a backport brings one landing to a release, even from before a move, or says why it cannot', async () => {
  const clone = await released(server, '/ported', {}, { 'in/text': TEN_LINES });
  const inner = await server.clone('/ported/in', 'dev');
  const land = async (text: string, message: string) => {
    await inner.commit({ text }, message);
    return (await inner.push()).operationId;
  };
  const feature = TEN_LINES.replace('line 0', 'feature');
  await land(feature, 'Add a feature');
  const fix = await land(feature.replace('line 9', 'fixed'), 'Fix the end');
  const clashing = await land(TEN_LINES.replace('line 0', 'better'), 'Improve the feature');
  const backport = (id: string, to = RELEASE, as = 'dev') =>
    server.api('POST', `/operations/${id}/backport`, { to }, { as });

  expect((await backport(fix, RELEASE, 'narrow')).body.code).toBe('OUT_OF_SCOPE');
  await server.api('POST', '/moves', { from: '/ported', to: '/shipped' });
  const ported = await server.cli(['op', 'backport', fix, '--to', RELEASE], { as: 'other' });

  expect(ported.stdout).toContain(`landed on ${RELEASE} of /shipped`);
  await clone.git('pull', '--quiet', 'origin', RELEASE);
  expect(await clone.git('show', 'HEAD:in/text')).toBe(TEN_LINES.replace('line 9', 'fixed').trimEnd());
  expect(await clone.git('log', '-1', '--format=%B')).toMatch(new RegExp(`^Fix the end[^]*Operation: ${fix}`));
  const refusals = [await backport(fix), await backport(clashing), await backport(fix, 'release/none')];
  expect(refusals.map(({ body }) => body.code)).toEqual(['NOTHING_TO_BACKPORT', 'CONFLICT', 'BRANCH_REFUSED']);
});

test('a release moves with its directory, and a move below it is no way round a policy', async () => {
  const clone = await released(server, '/org', {}, { 'pay/a': '1', 'lib/a': '1' });
  await setPolicy(server, '/org/pay', { approvals: {} });
  const move = (from: string, to: string) =>
    server.api('POST', '/moves', { from, to, yes: true, override: 'Renaming' });
  await clone.commit({ 'pay/a': '2' });
  const waiting = await proposeTo(clone, RELEASE);
  expect((await move('/org', '/firm')).status).toBe(200);
  await review(server, waiting, 'lead');
  await untilState(server, waiting.id, 'integrated');
  expect((await move('/firm/pay', '/firm/billing')).status).toBe(200);
  await clone.commit({ 'pay/a': '3' });

  const refused = [await pushBranch(clone, RELEASE), await proposeTo(clone, RELEASE)];

  expect(refused).toMatchObject([{ refusal: 'POLICY_DENIED' }, { refusal: 'POLICY_DENIED' }]);
  await server.cli(['view', 'drop', '/firm/pay']);
  expect((await move('/firm', '/group')).status).toBe(200);
  expect((await pushBranch(clone, RELEASE)).stderr).toContain('The policy of /group/pay has moved');
  await setPolicy(server, '/group/pay', { approvals: {}, requiredChecks: [{ ...TEST, inputs: ['/group/lib'] }] });
  expect((await pushBranch(clone, RELEASE)).refusal).toBe('POLICY_BLOCKED');
  expect((await commitByApi(server, '/group/lib', { a: '2' })).status).toBe(200);
});

describe('a lease that has moved', () => {
  /** A release of `path`, whose old/held is leased to `other` and has since moved out of it. */
  async function leasedAndMoved(path: string) {
    const clone = await released(server, path, {}, { 'old/held/a': '1', 'old/free': '1' });
    const wanted = { scope: `${path}/old/held`, mode: 'exclusive', ttlSeconds: 600 };
    const lease = (await server.api('POST', '/leases', wanted, { as: 'other' })).body;
    const move = { from: `${path}/old`, to: `/unseen${path}`, yes: true };
    expect((await server.api('POST', '/moves', move)).status).toBe(200);
    return { clone, lease };
  }

  test('guards its old place on a release above it, where a proposal waits until it is released', async () => {
    const { clone, lease } = await leasedAndMoved('/lent');
    await clone.commit({ 'old/free': '2' });
    await clone.push(`HEAD:refs/heads/${RELEASE}`);
    await clone.commit({ 'old/held/a': '2' });

    const [direct, proposed] = [await pushBranch(clone, RELEASE), await proposeTo(clone, RELEASE)];

    expect(direct.refusal).toBe('LEASE_HELD');
    expect((await proposalOf(server, proposed.id)).missing).toMatchObject([{ kind: 'lease', path: '/lent/old/held' }]);
    for (const { stderr } of [direct, proposed]) expect(stderr).not.toContain('unseen');
    await server.api('DELETE', `/leases/${lease.id}`, undefined, { as: 'other' });
    await untilState(server, proposed.id, 'integrated');
    await clone.git('pull', '--quiet', '--rebase', 'origin', RELEASE);
    await clone.commit({ 'old/held/a': '3' });
    await clone.push(`HEAD:refs/heads/${RELEASE}`);
  });

  test('lets a proposal land at the old place when it runs out', async () => {
    const { clone, lease } = await leasedAndMoved('/lapsed');
    await clone.commit({ 'old/held/a': '2' });
    const { id } = await proposeTo(clone, RELEASE);
    expect((await proposalOf(server, id)).state).toBe('blocked');

    await server.api('POST', `/leases/${lease.id}/renew`, { ttlSeconds: 1 }, { as: 'other' });

    await untilState(server, id, 'integrated');
  });

  test('asks its holder for the fencing token at the old place too', async () => {
    const { clone, lease } = await leasedAndMoved('/fenced');
    await clone.git('remote', 'set-url', 'origin', server.gitUrl('/fenced', 'other'));
    await clone.commit({ 'old/held/a': '2' });

    expect((await pushBranch(clone, RELEASE)).refusal).toBe('FENCE_REQUIRED');
    await clone.push(`HEAD:refs/heads/${RELEASE}`, '-o', `fence=${lease.id}`);
    expect((await refsAt(clone))[RELEASE]).toBe(await clone.head());
  });
});

test('verify finds a protected branch that was moved from outside the queue', async () => {
  const clone = await released(server, '/tampered');
  const start = await clone.head();
  await clone.commit({ a: '1' });
  await pushBranch(clone, RELEASE);
  expect((await server.api('POST', '/verify')).body.problems).toEqual([]);

  await server.sql("UPDATE refs SET id = $1 WHERE path = '/tampered'", [start]);

  expect((await server.api('POST', '/verify')).body.problems).toMatchObject([
    { code: 'HISTORY_REWRITTEN', path: '/tampered' },
  ]);
});

test('under pushPolicy: review, a push to a release is only published', async () => {
  const clone = await released(server, '/careful');
  const start = await clone.head();
  server.options.settings = { pushPolicy: 'review' };
  await server.restart();
  await clone.commit({ a: '1' });

  expect((await pushBranch(clone, RELEASE)).stderr).toContain(`is published, and ${RELEASE} has not moved`);
  expect((await refsAt(clone))[RELEASE]).toBe(start);
});
