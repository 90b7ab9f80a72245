import { blockedOn, governed, TOKENS } from '../policy/support';
import {
  amend,
  commitAndPropose,
  commitByApi,
  Issuer,
  proposalOf,
  propose,
  read,
  review,
  setPolicy,
  untilState,
} from '../proposals/support';
import { Clone, until, useServer } from '../support';
import { expectWhole } from '../support/crash';
import { codeOf, mint, move, moved } from './support';

const server = useServer({ settings: { allowOverride: true }, tokens: { ...TOKENS, team: { paths: ['/team/old'] } } });

test('old clones pull and push on, and views, tags, log and blame go with the directory', async () => {
  const clone = await server.seed('/services/auth', { 'lib/a': 'one\n', 'unseen/b': 'b' });
  await clone.git('commit', '--allow-empty', '-m', 'Nothing');
  await clone.commitAndPush({ 'unseen/b': 'bb' }, 'Second');
  await clone.git('pull', '--rebase');
  const [lib, above, root] = [
    await server.clone('/services/auth/lib'),
    await server.clone('/services'),
    await server.clone('/'),
  ];
  await server.api('POST', '/tags', { path: '/services/auth', name: 'v1' });

  const done = await server.cli(['move', '/services/auth', '/platform/idé ntity']);
  expect(done).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('Moved /services/auth to /platform/idé ntity'),
  });
  const fresh = await server.clone('/platform/idé ntity');
  expect([await fresh.head(), await fresh.head('v1')]).toEqual([await clone.head(), await clone.head()]);
  expect(await server.tip('/platform/idé ntity/lib')).toBe(await lib.head());
  expect(await (await server.clone('/platform/idé ntity/unseen')).lines('log', '--format=%s')).toHaveLength(2);

  await lib.commitAndPush({ a: 'one\ntwo\n' }, 'From an old clone');
  expect((await clone.tryGit('pull', '--ff-only')).stderr).toMatch(
    /redirecting to .*\/platform\/id%C3%A9%20ntity\.git/,
  );
  await clone.commitAndPush({ c: 'c' });
  for (const other of [above, root]) await other.git('pull', '--ff-only');
  expect(await above.lines('ls-files')).toEqual([]);
  expect(await root.git('blame', '--porcelain', 'platform/idé ntity/lib/a')).toMatch(
    /summary Change lib\/a[^]*summary From an old/,
  );
  expect((await server.api('GET', `/blob?path=/platform/idé ntity/lib/a&rev=${await fresh.head('HEAD^')}`)).body).toBe(
    'one\n',
  );
  const events = await until(async () => {
    const found = await server.sql("SELECT data FROM events WHERE type = 'directory.moved'");
    return found.length > 0 && found;
  });
  expect(events).toMatchObject([{ data: { path: '/services/auth', to: '/platform/idé ntity', requester: 'admin' } }]);
});

test('redirects follow later moves, and end when something else is made there or an admin drops them', async () => {
  const clone = await server.seed('/hop/a', { f: '1' });
  await moved(server, '/hop/a', '/hop/b');
  await moved(server, '/hop/b', '/hop/c');
  await clone.commitAndPush({ f: '2' });
  await moved(server, '/hop/c', '/hop/a');
  await moved(server, '/hop', '/skip');
  await clone.commitAndPush({ f: '3' });
  expect([await server.tip('/skip/a'), await server.tip('/hop/b')]).toEqual([await clone.head(), await clone.head()]);

  await moved(server, '/skip/a', '/skip/d');
  await server.seed('/skip', { 'a/new': 'x' });
  expect(await server.files('/skip/a')).toEqual(['new']);
  expect(await server.cli(['view', 'drop', '/hop/b'])).toMatchObject({ code: 0 });
  await server.cli(['view', 'drop', '/hop']);
  await server.seed('/hop/b', { afresh: 'x' });
  expect(await server.files('/hop')).toEqual(['b/afresh']);
});

test('a history that the new place once had stays an ancestor, and a squashed commit does not land twice', async () => {
  const former = await server.seed('/join/to', { old: 'x' });
  await former.commitAndPush({ old: null });
  const clone = await server.seed('/join/from', { f: '1' });
  await clone.commit({ f: '2' });
  await clone.commitAndPush({ f: '3' });
  await server.seed('/join/from', { f: '4' });
  await moved(server, '/join/from', '/join/to');
  await former.git('pull', '--ff-only');
  expect(await commitAndPropose(clone, { g: 'g' })).toMatchObject({ ok: true });
  expect([await read(server, '/join/to/f'), await read(server, '/join/to/g')]).toEqual(['4', 'g']);
});

test('the policy still holds, and waiting proposals keep their reviews and threads, and land', async () => {
  const clone = await governed(server, '/ruled/old', { approvals: { min: 2 } });
  const other = await server.clone('/ruled/old', 'other');
  const waiting = await blockedOn(server, ['approval'], clone, { 'a.txt': 'a\n' });
  await review(server, waiting, 'lead');
  await server.api(
    'POST',
    `/proposals/${waiting.id}/comments`,
    { body: 'Why?', file: '/ruled/old/a.txt', line: 1 },
    { as: 'lead' },
  );
  const objected = await blockedOn(server, ['approval'], other, { 'b.txt': 'b\n' });
  await review(server, objected, 'lead', 'request-changes');

  await moved(server, '/ruled/old', '/ruled/new');
  expect((await server.api('GET', `/proposals/${waiting.id}/comments`)).body.items).toMatchObject([
    { file: '/ruled/new/a.txt', outdated: false },
  ]);
  await until(async () => (await proposalOf(server, waiting.id)).missing[0].path === '/ruled/new');
  await review(server, waiting, 'second');
  expect(await untilState(server, waiting.id, 'integrated')).toMatchObject({ path: '/ruled/new' });
  expect(await server.files('/ruled')).toEqual(['new/a.txt', 'new/first.txt']);

  await amend(other, {}, 'The same change in other words');
  expect((await propose(other)).id).toBe(objected.id);
  expect((await proposalOf(server, objected.id)).missing.map(({ kind }) => kind)).toEqual(['changes', 'approval']);
  await clone.git('pull');
  await clone.commit({ 'c.txt': 'c' });
  expect((await clone.tryPush()).refusal).toBe('POLICY_BLOCKED');
});

test("checks' inputs, leases, locks and mounts follow", async () => {
  const lib = await server.seed('/libs/log', { 'log.js': '1' });
  const check = { name: 'test', inputs: ['/libs/log/log.js'] };
  await governed(server, '/user', { requiredChecks: [check], trustedIssuers: [new Issuer('ci').trusted] });
  const lease = await server.api(
    'POST',
    '/leases',
    { scope: '/libs/log/docs', mode: 'exclusive', ttlSeconds: 600 },
    { as: 'other' },
  );
  await server.sql("INSERT INTO lfs_locks (path, owner) VALUES ('/libs/log/logo.psd', 'other')");
  await moved(server, '/libs/log', '/libs/logging');

  await lib.commit({ 'log.js': '2' });
  expect((await lib.tryPush()).stderr).toMatch(/a pass of the check test.*POLICY_BLOCKED/);
  await lib.git('reset', '--hard', 'HEAD^');
  await lib.commit({ 'docs/x': 'x' });
  expect((await lib.tryPush()).refusal).toBe('LEASE_HELD');
  expect((await server.api('GET', '/leases?path=/libs')).body.items).toMatchObject([
    { id: lease.body.id, scope: '/libs/logging/docs' },
  ]);
  const locks = await fetch(`${server.url}/libs/log.git/info/lfs/locks`, {
    headers: { Authorization: `Bearer ${server.secret()}` },
  });
  expect(await locks.json()).toMatchObject({ locks: [{ path: 'logo.psd' }] });

  const mount = await Clone.init(server.gitUrl('/third-party/z'));
  await mount.commitAndPush({ 'src/z.c': '1' });
  expect(await codeOf(move(server, '/third-party/z', '/z'))).toBe('MOVE_REFUSED');
  expect(await codeOf(move(server, '/third-party/z/src', '/third-party/src'))).toBe('MOUNT_READ_ONLY');
  expect(await codeOf(move(server, '/user', '/third-party/user'))).toBe('MOVE_REFUSED');
  await moved(server, '/third-party/z', '/third-party/c/zlib');
  await mount.commitAndPush({ 'src/z.c': '2' });
  expect(await read(server, '/third-party/c/zlib/src/z.c')).toBe('2');
});

test("tokens' paths follow, whether minted or from the settings, and stay so after a restart", async () => {
  const clone = await server.seed('/team/old', { 'sub/f': '1' }, 'team');
  const minted = await mint(server, 'minted', { paths: ['/team/old/sub'], readPaths: ['/team/old'] });
  const { notes } = await moved(server, '/team/old', '/team/new');
  expect(notes).toEqual([expect.stringContaining('Token team has followed')]);
  expect((await server.api('GET', '/me', undefined, { as: minted })).body).toMatchObject({
    paths: ['/team/new/sub'],
    readPaths: ['/team/new'],
  });
  await server.restart();
  await clone.commitAndPush({ 'sub/f': '2' });
  expect(await codeOf(commitByApi(server, '/team', { 'old/x': 'x' }, { as: 'team' }))).toBe('OUT_OF_SCOPE');
});

describe('a move is no way round', () => {
  test("a token's paths", async () => {
    await server.seed('/paths', { 'secret/f': '1', 'open/g': '1' });
    const half = await mint(server, 'half', { paths: ['/paths/open'], roles: ['admin'] });
    expect(await codeOf(move(server, '/paths/secret', '/paths/open/mine', { as: half, yes: true }))).toBe(
      'OUT_OF_SCOPE',
    );
    expect(await codeOf(move(server, '/paths/open', '/paths/out', { as: half, yes: true }))).toBe('OUT_OF_SCOPE');
    expect(await codeOf(move(server, '/paths/open', '/paths/out', { as: 'dev' }))).toBe('ROLE_REQUIRED');

    await mint(server, 'reader', { paths: ['/paths/open/x'], readPaths: ['/paths/open'] });
    const asked = await server.cli(['move', '/paths/secret', '/paths/open/mine']);
    expect(asked).toMatchObject({
      code: 4,
      stderr: expect.stringMatching(/half could write what is now \/paths\/secret; token reader could read[^]*--yes/),
    });
    expect(await server.files('/paths')).toEqual(['open/g', 'secret/f']);
    expect(await server.cli(['move', '/paths/secret', '/paths/open/mine', '--yes'])).toMatchObject({ code: 0 });
  });

  test('the policy of either place', async () => {
    await server.seed('/pol', { 'free/a/key.pem': '1', 'free/b/f': '1', 'strict/c/f': '1', 'globs/auth/f': '1' });
    await setPolicy(server, '/pol/strict', { approvals: { min: 1 }, deniedPaths: ['**/*.pem'] });
    const override = { override: 'Agreed in the meeting' };
    expect(await codeOf(move(server, '/pol/free/b', '/pol/strict/b', { yes: true }))).toBe('POLICY_BLOCKED');
    expect(await codeOf(move(server, '/pol/strict/c', '/pol/free/c', { yes: true }))).toBe('POLICY_BLOCKED');
    expect(await codeOf(move(server, '/pol/free/a', '/pol/strict/a', override))).toBe('POLICY_DENIED');
    const lesser = await mint(server, 'lesser', { paths: ['/pol/free/b', '/pol/strict/b'], roles: ['admin'] });
    expect(await codeOf(move(server, '/pol/free/b', '/pol/strict/b', { ...override, as: lesser }))).toBe(
      'OUT_OF_SCOPE',
    );
    expect((await move(server, '/pol/strict/c', '/pol/free/c', override)).body.detail).toMatch(
      /policy of \/pol\/strict would no longer govern/,
    );
    await moved(server, '/pol/free/b', '/pol/strict/b', override);
    const { items } = (await server.api('GET', '/audit?path=/pol/free/b&action=directory.moved')).body;
    expect(items).toMatchObject([
      { detail: { override: { reason: override.override, waived: ['1 approval, for /pol/strict'] } } },
    ]);

    await setPolicy(server, '/pol/globs', { deniedPaths: ['auth/keys/**'] });
    expect((await move(server, '/pol/globs/auth', '/pol/globs/id')).body.detail).toMatch(
      /globs .* would match its files differently/,
    );
    await setPolicy(server, '/pol/later', { maxChangedFiles: 1000 });
    expect(await codeOf(move(server, '/pol/globs', '/pol/later'))).toBe('MOVE_TARGET_TAKEN');
  });

  test('a lease above it, or at the new place', async () => {
    await server.seed('/leased', { 'held/a/f': '1', 'free/f': '1' });
    const take = async (scope: string, as: string) =>
      (await server.api('POST', '/leases', { scope, mode: 'exclusive', ttlSeconds: 600 }, { as })).body.id;
    await take('/leased/held', 'other');
    const anyhow = { yes: true, override: 'Urgent' };
    expect(await codeOf(move(server, '/leased/held/a', '/leased/a', anyhow))).toBe('LEASE_HELD');
    expect(await codeOf(move(server, '/leased/free', '/leased/held/b', anyhow))).toBe('LEASE_HELD');
    const fence = await take('/leased/mine', 'admin');
    expect(await codeOf(move(server, '/leased/free', '/leased/mine'))).toBe('FENCE_REQUIRED');
    await moved(server, '/leased/free', '/leased/mine', { fence });
  });
});

test('rows that wait behind a move see all of it', async () => {
  const pusher = await governed(server, '/race/old', { deniedPaths: ['*.key'] });
  const [proposer, parent] = [await server.clone('/race/old', 'other'), await server.clone('/race')];
  const depth = (count: number) => until(async () => (await server.api('GET', '/queue')).body.depth === count);
  await Promise.all([pusher.commit({ p: '1' }), proposer.commit({ q: '1' }), parent.commit({ 'old/x.key': '1' })]);
  server.failpoints.arm('claim.before', 'hold');
  const moving = moved(server, '/race/old', '/race/new');
  await depth(1);
  const behind = Promise.all([pusher.tryPush(), propose(proposer), parent.tryPush()]);
  await depth(4);
  server.failpoints.release('claim.before');
  await moving;
  expect(await behind).toMatchObject([{ refusal: 'DIRECTORY_MOVED' }, { ok: true }, { refusal: 'STALE_BASE' }]);
  await pusher.git('pull', '--rebase');
  await pusher.push();
  expect(await server.files('/race')).toEqual(['new/first.txt', 'new/p', 'new/q']);
});

test('a move that makes no sense is refused with its cause, and a repeat with its key changes nothing', async () => {
  const clone = await server.seed('/bad', { 'a/b/f': '1', 'c/f': '1', file: '1' });
  await clone.run([
    'update-index',
    '--add',
    '--cacheinfo',
    `120000,${(await clone.run(['hash-object', '-w', '--stdin'], { input: '../../../bad' })).stdout.trim()},a/b/up`,
  ]);
  await clone.git('commit', '-m', 'Link');
  await clone.push();
  const cases = [
    ['/', '/x', 'INVALID_REQUEST'],
    ['/bad/a', '/bad/a', 'INVALID_REQUEST'],
    ['/bad/a', '/bad/a/b/c', 'INVALID_REQUEST'],
    ['/bad/a', '/bad/.git', 'INVALID_PATH'],
    ['/bad/a', `/bad/${'n'.repeat(256)}`, 'NAME_TOO_LONG'],
    ['/bad/none', '/bad/x', 'NOT_FOUND'],
    ['/bad/file', '/bad/x', 'NOT_FOUND'],
    ['/bad/a', '/bad/c', 'MOVE_TARGET_TAKEN'],
    ['/bad/a', '/bad/file/x', 'PATH_IS_FILE'],
    ['/bad/a/b', '/shallow', 'SYMLINK_ESCAPES'],
  ];
  for (const [from, to, code] of cases)
    expect([from, to, await codeOf(move(server, from, to))]).toEqual([from, to, code]);
  const keyed = () =>
    server.api('POST', '/moves', { from: '/bad/c', to: '/bad/d' }, { headers: { 'Idempotency-Key': 'k' } });
  expect((await keyed()).body).toEqual({ ...(await keyed()).body, to: '/bad/d' });
});

test('after all that, GC keeps what moved and verify is clean, until a moved history is lost', async () => {
  expect(await server.api('POST', '/gc', { graceSeconds: 0 })).toMatchObject({ status: 200 });
  await expectWhole(server);
  await server.sql("UPDATE reflog SET reason = 'created' WHERE path = '/bad/d'");
  expect((await server.api('POST', '/verify')).body.problems).toMatchObject([
    { code: 'HISTORY_REWRITTEN', path: '/bad/c' },
  ]);
});
