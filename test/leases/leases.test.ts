import { commitAndPropose, commitByApi, integrate, read, review, untilState } from '../proposals/support';
import { Clone, until, useServer } from '../support';
import { untilQueued } from '../trunk/support';
import { audited, blockedOn, governed, kindsOf, TOKENS } from '../policy/support';

const server = useServer({ tokens: { ...TOKENS, narrow: { paths: ['/elsewhere'] } } });

const ask = (as: string, scope: string, more = {}) =>
  server.api('POST', '/leases', { scope, mode: 'exclusive', ttlSeconds: 600, ...more }, { as });
const renew = ({ id }, as: string, ttlSeconds: number) =>
  server.api('POST', `/leases/${id}/renew`, { ttlSeconds }, { as });
const release = ({ id }, as: string) => server.api('DELETE', `/leases/${id}`, undefined, { as });
const pushWith = (clone: Clone, { fencingToken }) => clone.tryPush(undefined, `--push-option=fence=${fencingToken}`);

async function take(as: string, scope: string, more = {}) {
  const { status, body } = await ask(as, scope, more);
  expect(status).toBe(201);
  return body;
}

async function runOut(lease) {
  await renew(lease, lease.holder, 0.05);
  await until(async () => (await server.api('GET', `/leases?path=${lease.scope}`)).body.items.length === 0);
}

test('an exclusive lease keeps others out, whichever way they come, and only of its own path', async () => {
  const parent = await server.seed('/held', { 'app/a.txt': 'a', 'app/deep/b.txt': 'b' }, 'other');
  await take('dev', '/held/app');
  await parent.commitAndPush({ 'application.txt': 'free' });

  await parent.commit({ app: null });
  expect((await parent.tryPush()).refusal).toBe('LEASE_HELD');
  const child = await server.clone('/held/app/deep', 'admin');
  await child.commit({ '.b': 'b' });
  expect((await child.tryPush()).refusal).toBe('LEASE_HELD');
  const source = await Clone.init(server.gitUrl('/held/app/imported'));
  await source.commit({ c: 'c' });
  expect((await source.tryPush('HEAD:refs/import/main')).refusal).toBe('LEASE_HELD');
  expect(kindsOf((await commitByApi(server, '/', { 'held/app/a.txt': 'changed' })).body)).toEqual(['lease']);
  expect(await server.files('/held/app')).toEqual(['a.txt', 'deep/b.txt']);
});

test('its holder lands by showing its token, which is of no use to anyone else', async () => {
  const clone = await server.seed('/fenced', { 'a.txt': 'a' }, 'dev');
  const lease = await take('dev', '/fenced/a.txt');
  const fence = lease.fencingToken;
  expect((await commitByApi(server, '/fenced', { 'a.txt': 'theirs' }, { as: 'other', fence })).body.code).toBe(
    'STALE_FENCE',
  );

  await clone.commit({ 'a.txt': 'direct' });
  expect((await clone.tryPush()).refusal).toBe('FENCE_REQUIRED');
  expect(await pushWith(clone, lease)).toMatchObject({ ok: true });
  const proposal = await blockedOn(server, ['fence'], clone, { 'a.txt': 'proposed' });
  expect(await integrate(server, proposal.id, 'dev', { fence })).toMatchObject({ status: 200 });
});

test('a token is stale once its lease has run out, even if the holder takes the lease again', async () => {
  const clone = await server.seed('/stale', { a: 'a' }, 'dev');
  await clone.commit({ a: 'late' });
  const old = await take('dev', '/stale');
  await runOut(old);
  expect((await pushWith(clone, old)).refusal).toBe('STALE_FENCE');
  expect(await renew(old, 'dev', 600)).toMatchObject({ status: 404 });

  const fresh = await take('dev', '/stale');
  expect(fresh.fencingToken).toBeGreaterThan(old.fencingToken);
  expect((await pushWith(clone, old)).refusal).toBe('STALE_FENCE');
  expect(await pushWith(clone, fresh)).toMatchObject({ ok: true });
});

test('a token that goes stale while its change waits, in the queue or for a review, lands nothing', async () => {
  const clone = await governed(server, '/waiting', { protectedPaths: [{ glob: 'guarded' }] });
  const lease = await take('dev', '/waiting');
  const proposal = await blockedOn(server, ['approval'], clone, { guarded: 'x' }, `fence=${lease.fencingToken}`);
  await clone.git('reset', '--hard', '--quiet', 'HEAD^');
  await clone.commit({ open: 'x' });

  server.failpoints.arm('claim.before', 'hold');
  const pushing = pushWith(clone, lease);
  await untilQueued(server, 1);
  await runOut(lease);
  server.failpoints.release('claim.before');
  expect((await pushing).refusal).toBe('STALE_FENCE');
  await review(server, proposal, 'lead');
  expect((await untilState(server, proposal.id, 'rejected')).refusal.code).toBe('STALE_FENCE');
  expect(await server.files('/waiting')).toEqual(['first.txt']);
});

test("one token covers its holder's older leases, and not a newer one", async () => {
  const clone = await server.seed('/several', { a: 'a', b: 'b' }, 'dev');
  const [older, newer] = [await take('dev', '/several/a'), await take('dev', '/several/b')];
  await clone.commit({ a: 'changed', b: 'changed' });
  expect((await pushWith(clone, older)).refusal).toBe('STALE_FENCE');
  expect(await pushWith(clone, newer)).toMatchObject({ ok: true });
});

test.each([
  ['is released', '/released', (lease) => release(lease, 'dev')],
  ['runs out', '/expired', (lease) => renew(lease, 'dev', 1)],
])('a proposal lands by itself when the lease in its way %s', async (_end, path, end) => {
  const clone = await server.seed(path, { a: 'a' }, 'other');
  const lease = await take('dev', path);
  const proposal = await blockedOn(server, ['lease'], clone, { a: 'changed' });
  await end(lease);
  await untilState(server, proposal.id, 'integrated');
  expect(await read(server, `${path}/a`)).toBe('changed');
});

test('of many who ask at once for exclusive leases that overlap, one gets it', async () => {
  const scopes = ['/race', '/race/a', '/race/a/b', '/race/a'];
  const answers = await Promise.all(['dev', 'other'].flatMap((as) => scopes.map((scope) => ask(as, scope))));
  expect(answers.map(({ body }) => body.code ?? 'taken').sort()).toEqual([...Array(7).fill('LEASE_HELD'), 'taken']);
  await take('bot', '/racer');
  await take('bot', '/race/a', { mode: 'soft' });
});

test('a lease is renewed or released only by its holder or an admin, keeps its token, and is audited', async () => {
  expect((await ask('narrow', '/owned')).body.code).toBe('OUT_OF_SCOPE');
  const lease = await take('dev', '/owned');
  expect((await ask('dev', '/owned/a')).body.hint).toContain(`trunkline lease renew ${lease.id}`);
  for (const { body } of [await renew(lease, 'other', 1), await release(lease, 'other')])
    expect(body.code).toBe('NOT_OWNER');

  const { body: renewed } = await renew(lease, 'dev', 6000);
  expect(renewed.fencingToken).toBe(lease.fencingToken);
  expect(Date.parse(renewed.expiresAt)).toBeGreaterThan(Date.parse(lease.expiresAt));
  expect(await release(lease, 'admin')).toMatchObject({ status: 200 });
  expect(await audited(server, '/owned', 'lease')).toEqual([
    'dev lease.taken',
    'dev lease.renewed',
    'admin lease.released',
  ]);
});

test('a soft lease stops nobody, and warns everyone but its holder, once', async () => {
  const clone = await server.seed('/soft', { a: 'a' }, 'other');
  await take('dev', '/soft/a', { mode: 'soft', reason: 'Rewriting\nit' });
  const warnings = ({ stderr }) => stderr.match(/warning: .*\S/g) ?? [];

  await clone.commit({ a: 'direct' });
  expect(warnings(await clone.push())).toEqual(['warning: dev holds a lease on /soft/a: Rewriting it']);
  expect(warnings(await commitAndPropose(clone, { a: 'proposed' }))).toHaveLength(1);
  expect(warnings(await commitAndPropose(clone, { b: 'beside' }))).toEqual([]);
  expect((await commitByApi(server, '/soft', { a: 'own' }, { as: 'dev' })).body).toMatchObject({
    state: 'integrated',
    notes: [],
  });
});

test('publishing warns of waiting proposals that change the same file, from whichever directory', async () => {
  await server.seed('/overlap', { 'app/é.txt': 'a' });
  const draft = async (as: string, path: string, file: string) =>
    (await commitByApi(server, path, { [file]: as }, { as, draft: true })).body;
  const first = await draft('dev', '/overlap', 'app/é.txt');
  expect((await draft('bot', '/overlap', 'é.txt')).notes).toEqual([]);
  const second = await draft('other', '/overlap/app', 'é.txt');
  expect(second.notes).toEqual([`warning: proposal ${first.id} by dev also changes /overlap/app/é.txt`]);

  for (const { id } of [first, second]) await server.api('POST', `/proposals/${id}/close`);
  expect((await draft('lead', '/overlap/app', 'é.txt')).notes).toEqual([]);
});
