import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { blockedOn, governed, untilJudgedAgain } from '../policy/support';
import { commitAndPropose, integrate, review, setPolicy, untilState } from '../proposals/support';
import { until, useServer } from '../support';
import { expire, mint } from './support';

const server = useServer({
  settings: { logLevel: 'debug' },
  tokens: { dev: {}, lead: { roles: ['review'], groups: ['leads'] }, local: { roles: ['admin'], paths: ['/docs'] } },
});
const rotate = async (name, body = {}, as: string | { secret: string } = 'admin') =>
  (await server.api('POST', `/tokens/${name}/rotate`, body, { as })).body;
const update = async (name, body, as = 'admin') => (await server.api('PATCH', `/tokens/${name}`, body, { as })).body;
const me = async (as) => (await server.api('GET', '/me', undefined, { as })).body;
const hoursLeft = ({ expiresAt }) => Math.round((Date.parse(expiresAt) - Date.now()) / 3_600_000);

test("an approved proposal outlives its author's 30-day token, and lands once that is renewed", async () => {
  const author = await mint(server, 'author');
  const clone = await governed(server, '/outlived', { approvals: { min: 1 } }, author);
  const proposal = await blockedOn(server, ['approval'], clone, { a: '1' });
  await expire(server, 'author');
  await review(server, proposal, 'lead');
  expect((await untilState(server, proposal.id, 'rejected')).refusal.hint).toContain('trunkline token rotate author');
  expect((await integrate(server, proposal.id)).body.code).toBe('TOKEN_REVOKED');

  const renewed = { secret: (await server.cli(['token', 'rotate', 'author', '--overlap', '1h'])).stdout.trim() };

  expect(hoursLeft(await me(renewed))).toBe(30 * 24);
  expect(await me(author)).toMatchObject({ code: 'UNAUTHENTICATED' });
  expect((await integrate(server, proposal.id, renewed)).body).toMatchObject({ state: 'integrated' });
});

test("a renewed reviewer's approval counts again, and frees what waited for it", async () => {
  const reviewer = await mint(server, 'lapsing', { roles: ['review'] });
  const proposal = await blockedOn(server, ['approval'], await governed(server, '/lapsed', { approvals: { min: 2 } }), {
    a: '1',
  });
  await review(server, proposal, reviewer);
  const once = await untilJudgedAgain(server, proposal);
  await expire(server, 'lapsing');
  await review(server, once, 'lead');
  expect((await server.api('GET', `/proposals/${proposal.id}/preview`)).body.outcome).toBe('blocked');

  await rotate('lapsing');

  await untilState(server, proposal.id, 'integrated');
});

test('the old secret works for the overlap, and no longer', async () => {
  const first = await mint(server, 'overlapped', { ttlSeconds: 7200 });
  const second = await rotate('overlapped', { overlapSeconds: 3600 });
  expect([(await me(first)).name, (await me(second)).name, hoursLeft(second)]).toEqual(['overlapped', 'overlapped', 2]);

  const third = await rotate('overlapped', { overlapSeconds: 1, ttlSeconds: 36_000 });
  expect([(await me(first)).status, hoursLeft(third)]).toEqual([401, 10]);
  await until(async () => (await me(second)).status === 401);
  const fourth = await rotate('overlapped');
  expect([(await me(third)).status, hoursLeft(await me(fourth))]).toEqual([401, 10]);
});

test('a token rotates itself, but neither lengthens its life nor uses a replaced secret for that', async () => {
  const first = await mint(server, 'itself', { ttlSeconds: 3600 });
  expect(await rotate('itself', { ttlSeconds: 7200 }, first)).toMatchObject({ code: 'ROLE_REQUIRED' });
  const racing = await Promise.all([1, 2].map(() => rotate('itself', { overlapSeconds: 600 }, first)));

  expect(racing.map(({ code }) => code).sort()).toEqual(['SECRET_REPLACED', undefined]);
  expect(await me(racing.find(({ secret }) => secret))).toMatchObject({ name: 'itself', expiresAt: first.expiresAt });
});

test('a revocation is final, even of a token that had expired, and ends an overlap', async () => {
  const first = await mint(server, 'ended');
  await rotate('ended', { overlapSeconds: 600 });
  await mint(server, 'stale');
  await expire(server, 'stale');
  for (const name of ['ended', 'stale']) {
    expect((await server.api('DELETE', `/tokens/${name}`)).body.state).toBe('revoked');
    expect([(await rotate(name)).code, (await update(name, { ttlSeconds: 60 })).code]).toEqual([
      'TOKEN_REVOKED',
      'TOKEN_REVOKED',
    ]);
  }
  expect((await me(first)).status).toBe(401);
});

test('only an admin of / rotates, updates or gives a group, and never to a token from the settings', async () => {
  await mint(server, 'inside', { paths: ['/docs'] });
  const grouped = await server.api('POST', '/tokens', { name: 'joiner', groups: ['leads'] }, { as: 'local' });
  const refused = [grouped.body, await rotate('inside', {}, 'local'), await update('inside', { roles: [] }, 'local')];
  expect(refused.map(({ code }) => code)).toEqual(['OUT_OF_SCOPE', 'OUT_OF_SCOPE', 'OUT_OF_SCOPE']);
  for (const answer of [await rotate('dev'), await rotate('dev', {}, 'dev'), await update('dev', { roles: [] })])
    expect(answer.code).toBe('TOKEN_FROM_SETTINGS');
  expect((await rotate('nobody')).status).toBe(404);
  for (const wrong of [{}, { path: ['/a'] }, { paths: [] }, { groups: ['@leads'] }, { kind: 'agent' }])
    expect(await update('inside', wrong)).toMatchObject({ status: 400 });
});

test('an update replaces what it names, keeps the rest, and applies at once', async () => {
  const token = await mint(server, 'moved', { paths: ['/old'], groups: ['one'] });
  await server.cli(['token', 'update', 'moved', '--path', 'new/', '--group', '@two', '--group', 'three']);

  const { expiresAt } = token;
  expect(await me(token)).toEqual({
    name: 'moved',
    kind: 'user',
    paths: ['/new'],
    readPaths: ['/'],
    roles: ['push'],
    groups: ['two', 'three'],
    expiresAt,
  });
  await server.seed('/new', { a: '1' }, token);
  await expect(server.seed('/old', { a: '1' }, token)).rejects.toThrow('OUT_OF_SCOPE');
  await server.cli(['token', 'update', 'moved', '--no-group', '--ttl', '3h']);
  expect([(await me(token)).groups, hoursLeft(await me(token))]).toEqual([[], 3]);
  expect((await server.cli(['token', 'update', 'moved'])).code).toBe(2);
});

test('a policy names a group as approvers, integrators and authors, and goes by who is in it now', async () => {
  const member = await mint(server, 'member', { groups: ['team'] });
  const newcomer = await mint(server, 'newcomer', { roles: ['review'] });
  const policy = { approvals: { min: 2, approvers: ['@leads'] }, integrators: ['@team'], allowedAuthors: ['@team'] };
  const clone = await governed(server, '/grouped', policy, member);
  expect(await commitAndPropose(await server.clone('/grouped', 'dev'), { b: '1' })).toMatchObject({
    refusal: 'POLICY_DENIED',
  });
  const proposal = await blockedOn(server, ['approval'], clone, { a: '1' });
  await review(server, proposal, newcomer);
  await review(server, proposal, 'lead');
  expect((await untilJudgedAgain(server, proposal)).missing[0].message).toMatch(/^1 more approval from @leads/);

  await update('newcomer', { groups: ['leads'] });

  await untilState(server, proposal.id, 'integrated');
});

test('setting a policy warns of names and groups that nobody has, and of a * in its path', async () => {
  const file = join(server.home, 'policy.yaml');
  writeFileSync(
    file,
    "approvals: { approvers: [lead, '@leads', laed] }\nprotectedPaths: [{ glob: a, approvers: ['@lead'] }]",
  );
  const { code, stderr } = await server.cli(['policy', 'set', '/services/*', file]);

  expect(code).toBe(0);
  expect(stderr).toMatch(
    /^warning: No valid token is named laed.\nwarning: .* in the group @lead.\nwarning: The \* in /,
  );
  expect((await setPolicy(server, '/known', { integrators: ['dev', '@leads'] })).warnings).toEqual([]);
});

test('a rotation and an update are audited, and no secret is stored or logged', async () => {
  const first = await mint(server, 'quiet');
  const second = await rotate('quiet', { overlapSeconds: 60 });
  const third = await rotate('quiet', {}, second);
  await update('quiet', { roles: ['push', 'review'] });
  expect(await commitAndPropose(await server.clone('/quiet', third), { a: '1' })).toMatchObject({ ok: true });

  const audit = await server.sql(
    "SELECT actor || ' ' || action AS what FROM audit_log WHERE detail->>'name' = 'quiet' ORDER BY id",
  );
  expect(audit.map(({ what }) => what)).toEqual([
    'admin token.created',
    'admin token.rotated',
    'quiet token.rotated',
    'admin token.updated',
  ]);
  // A workflow is given only what the rows of its operation and its queue hold.
  const tables = ['tokens', 'audit_log', 'outbox', 'events', 'operations', 'queue'];
  const everything = JSON.stringify([
    server.main.output,
    await Promise.all(tables.map((table) => server.sql(`TABLE ${table}`))),
  ]);
  for (const { secret } of [first, second, third]) expect(everything).not.toContain(secret);
});
