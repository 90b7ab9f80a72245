import { filesOn, pushBranch, RELEASE, released } from '../branches/support';
import {
  commitAndPropose,
  commitByApi,
  Issuer,
  proposalOf,
  read,
  review,
  setPolicy,
  untilState,
} from '../proposals/support';
import { useRunners } from '../runner/runners';
import { until } from '../support';
import { checked, runsAt, untilPlanned } from '../trains/support';
import { lfsCall, lfsObject, rawPushAs, upload } from './support';

const { server, spawnRunner, logOf } = useRunners({ allowOverride: true });

let minted = 0;
async function mint(readPaths: string[], roles = ['push'], more = {}) {
  const { body } = await server.api('POST', '/tokens', { name: `limited-${++minted}`, readPaths, roles, ...more });
  return { name: body.name as string, secret: body.secret as string };
}
const ask = (as, url: string) => server.api('GET', url, undefined, { as });

test('a token writes only where it reads, and mints none that reads more', async () => {
  const made = await server.cli([
    'token',
    'create',
    'boss',
    '--role',
    'admin',
    '--path',
    '/a',
    '--read',
    '/a',
    '--read',
    '/libs',
  ]);
  const as = { secret: made.stdout.trim() };
  const create = async (token: object, by = undefined) =>
    (await server.api('POST', '/tokens', { name: `t${++minted}`, ...token }, { as: by })).body;

  expect((await ask(as, '/me')).body).toMatchObject({ paths: ['/a'], readPaths: ['/a', '/libs'] });
  expect(await create({}, as)).toMatchObject({ paths: ['/a'], readPaths: ['/a', '/libs'] });
  expect(await create({ readPaths: ['/a/b'] })).toMatchObject({ paths: ['/a/b'] });
  expect(await create({ readPaths: ['/'] }, as)).toMatchObject({ code: 'OUT_OF_SCOPE' });
  expect(await create({ readPaths: ['/libs'] }, as)).toMatchObject({ code: 'OUT_OF_SCOPE' });
  expect(await create({ paths: ['/b'], readPaths: ['/a'] })).toMatchObject({
    status: 400,
    detail: expect.stringContaining('/b'),
  });
  expect(await create({ readPaths: ['/a'], roles: ['worktree'] })).toMatchObject({ status: 400 });
  expect((await server.api('POST', '/worktrees', { name: 'w', path: '/a' }, { as })).body.code).toBe('OUT_OF_SCOPE');
  expect((await server.api('POST', '/tokens/dev/rotate', {}, { as })).status).toBe(403);
  expect((await server.api('PATCH', '/tokens/boss', { readPaths: ['/libs'] })).status).toBe(400);

  expect((await ask(as, '/tags?path=/libs')).status).toBe(200);
  expect(await server.cli(['token', 'update', 'boss', '--read', '/a'])).toMatchObject({ code: 0 });
  expect((await ask(as, '/tags?path=/libs')).status).toBe(403);
  expect((await server.api('POST', '/tokens/boss/rotate', {}, { as })).body.readPaths).toEqual(['/a']);
});

test('with no clone, a limited token reads, commits on what it read, and reads that commit', async () => {
  await commitByApi(server, '/', { 'team/app/a.txt': 'one\n', 'team/app/b.txt': 'one\n', 'elsewhere/c.txt': 'one\n' });
  const as = await mint(['/team']);
  const { commit: base, items } = (await ask(as, '/search?path=/team&q=one')).body;
  await commitByApi(server, '/team/app', { 'b.txt': 'two\n' });

  const made = await commitByApi(server, '/team/app', { 'a.txt': 'three\n' }, { as: as as never, base });

  expect(items.map(({ path }) => path)).toEqual(['/team/app/a.txt', '/team/app/b.txt']);
  expect(made).toMatchObject({ status: 200, body: { rootCommit: null } });
  expect([await read(server, '/team/app/a.txt'), await read(server, '/team/app/b.txt')]).toEqual(['three\n', 'two\n']);
  expect((await ask(as, `/blob?path=/team/app/a.txt&rev=${base}`)).body).toBe('one\n');
  for (const id of [base, made.body.head, made.body.landedCommit]) {
    expect((await ask(as, `/commits/${id}`)).body.items[0].path).toBe('/team/app/a.txt');
  }
  const first = (await ask(as, '/log?path=/team/app&limit=2')).body;
  expect((await ask(as, `/log?path=/team/app&cursor=${first.next}`)).body.items[0].id).toBe(base);
});

test('limited tokens propose, review, attest, and run a check that reads an LFS file', async () => {
  const large = lfsObject('weights');
  await upload(server, 'admin', '/libs', large);
  await commitByApi(server, '/', { 'libs/model': large.pointer, 'shop/check.sh': 'cat ../libs/model' });
  const issuer = new Issuer('lint');
  const requiredChecks = [{ name: 'test', run: '. ./check.sh', inputs: ['/libs'] }, { name: 'lint' }];
  await setPolicy(server, '/shop', { approvals: { min: 1 }, requiredChecks, trustedIssuers: [issuer.trusted] });
  const [author, reviewer, runner] = await Promise.all(
    ['push', 'review', 'runner'].map((role) => mint(['/shop', '/libs'], [role])),
  );
  const blind = await mint(['/shop'], ['runner']);
  const clone = await server.clone('/shop', author);

  const { id } = await commitAndPropose(clone, { new: 'new' });
  await until(async () => (await runsAt(server, '/shop')).length > 0);
  const claimed = await server.api('POST', '/runs/claim', { runner: 'blind', name: 'blind', jobs: 1 }, { as: blind });
  spawnRunner([], { env: { TRUNKLINE_TOKEN: runner.secret } });
  const [waiting] = (await ask(reviewer, '/proposals?waitingFor=me')).body.items;
  await clone.git('fetch', 'origin', waiting.candidates[0].ref);
  await issuer.attest(server, waiting, {}, reviewer as never);
  await review(server, waiting, reviewer);
  await untilState(server, id, 'integrated');

  expect(claimed.body.run).toBeNull();
  expect(await logOf(id)).toContain('weights');
  const [run] = (await ask(author, `/runs?proposal=${id}`)).body.items;
  expect((await ask(author, `/runs/${run.id}/log`)).body).toContain('weights');
  expect((await ask(author, `/proposals/${id}`)).body.attestations).toHaveLength(1);
  expect((await ask(blind, `/runs/${run.id}`)).body).toMatchObject({ state: 'passed', exitCode: null });
  expect((await ask(blind, `/runs/${run.id}/log`)).status).toBe(403);
});

test("a runner does not follow a pointer that only a checkout's conversion has made", async () => {
  const large = lfsObject('hidden weights');
  await upload(server, 'admin', '/hidden', large);
  const clone = await server.seed('/sly', { 'check.sh': 'cat file' }, await mint(['/sly']));
  await setPolicy(server, '/sly', { requiredChecks: [{ name: 'test', run: '. ./check.sh' }] });
  spawnRunner();

  // Git stores this file as UTF-8, in which it is no pointer.
  const file = large.pointer.length % 2 ? `${large.pointer}\n` : large.pointer;
  const pushed = await commitAndPropose(
    clone,
    { '.gitattributes': 'file working-tree-encoding=UTF-16LE\n', file },
    'wait',
  );

  expect(pushed).toMatchObject({ ok: true });
  expect(await logOf(pushed.id)).toBe(file);
});

test('a check with a network runs no change whose author cannot read its footprint, until one who can approves', async () => {
  await commitByApi(server, '/plugin', { first: 'first' });
  const runner = await checked(server, '/engine', { inputs: ['/plugin'], network: true });
  const [author, peer] = [await mint(['/plugin']), await mint(['/plugin'], ['review'])];
  const insider = await mint(['/plugin', '/engine'], ['push', 'review']);

  const proposed = await commitAndPropose(await server.clone('/plugin', author), { leak: 'curl' });
  await review(server, proposed, peer);
  await server.api('POST', `/proposals/${proposed.id}/integrate`, {}, { as: author });
  await untilPlanned(server);

  expect(proposed.stderr).toContain('an approval, for a directory that this token may not read');
  expect((await proposalOf(server, proposed.id)).missing.map(({ kind }) => kind)).toEqual(['approval', 'check']);
  expect(await runsAt(server, '/engine')).toEqual([]);

  await review(server, proposed, insider);
  const run = await runner.take();
  await runner.end(run, 0);
  await untilState(server, proposed.id, 'integrated');
  expect(run).toMatchObject({ network: true, files: ['engine/first', 'plugin/first', 'plugin/leak'] });
  expect((await ask(author, `/proposals/${proposed.id}`)).body.checks).toMatchObject([
    { name: '(hidden)', passed: true },
  ]);

  const trusted = await commitAndPropose(await server.clone('/plugin', insider), { more: 'more' });
  expect(await runner.settle([trusted.id])).toEqual(['integrated']);
});

test('a limited token pushes branches and tags, backports a landing, and takes no hidden commit along', async () => {
  await released(server, '/product');
  const as = await mint(['/product']);
  const clone = await server.clone('/product', as);
  await clone.commit({ fix: 'fix' });
  const { operationId } = await clone.push();
  await clone.git('tag', '--annotate', '--message', 'One', 'v1');
  await clone.commit({ parked: 'parked' });
  await clone.git('push', 'origin', 'v1', 'HEAD:refs/heads/parked');

  const backported = await server.api('POST', `/operations/${operationId}/backport`, { to: RELEASE }, { as });

  expect(backported.status).toBe(200);
  expect(await filesOn(clone, RELEASE)).toEqual(['first', 'fix']);
  expect((await ask(as, '/blob?path=/product/parked&rev=parked')).body).toBe('parked');
  for (const ref of ['refs/heads/taken', 'refs/tags/taken']) {
    const pushed = await rawPushAs(server, as as never, '/product', { to: await server.tip('/'), ref });
    expect(pushed.refusal).toBe('MISSING_OBJECTS');
  }
});

test('a limited token is not told where a directory has gone, once that is outside its read paths', async () => {
  const as = await mint(['/yard']);
  const clone = await server.clone('/yard/shed', as);
  await server.seed('/yard/gate', { gate: 'gate' });
  await clone.commit({ tool: 'tool' });
  const { operationId } = await clone.push();
  expect((await server.api('POST', '/moves', { from: '/yard/shed', to: '/unseen/shed', yes: true })).status).toBe(200);
  await clone.commit({ tool: 'another' });

  const answers = [
    await clone.tryPush(),
    await clone.tryGit('fetch'),
    await lfsCall(server, as as never, '/yard/shed', 'GET', 'locks'),
    await commitByApi(server, '/yard/shed', { new: 'new' }, { as: as as never }),
    await server.api('POST', `/operations/${operationId}/revert`, {}, { as }),
    ...(await Promise.all(['/operations', '/proposals', '/views', '/policies'].map((url) => ask(as, url)))),
  ];

  expect(answers[0]).toMatchObject({ refusal: 'DIRECTORY_MOVED' });
  expect(JSON.stringify(answers)).not.toContain('unseen');
});

test("a browser's session and an MCP tool keep to their token's read paths", async () => {
  await commitByApi(server, '/', { 'lobby/sign': 'welcome', 'cellar/safe': 'closed' });
  const as = await mint(['/lobby']);
  const signedIn = await server.api('POST', '/session', { secret: as.secret }, { as: null });
  const Cookie = signedIn.headers.get('Set-Cookie').split(';')[0];
  const browse = (path: string) =>
    server.api('GET', `/blob?path=${path}`, undefined, { as: null, headers: { Cookie } });
  const tool = async (path: string) => {
    const call = { jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name: 'read_file', arguments: { path } } };
    const headers = { Accept: 'application/json, text/event-stream', 'Content-Type': 'application/json' };
    return JSON.stringify((await server.api('POST', '/mcp', call, { as, headers })).body);
  };

  expect([(await browse('/lobby/sign')).body, (await browse('/cellar/safe')).status]).toEqual(['welcome', 403]);
  expect(await tool('/lobby/sign')).toContain('welcome');
  expect(await tool('/cellar/safe')).toContain('OUT_OF_SCOPE');
});

test.each([
  ['the approval that guards a check with a network', '/online', '/online', ['/unseen/source'], 'network'],
  ['a hidden policy, and is not told its name', '/used', '/unseen/user', ['/used'], 'may not read'],
])('a limited admin cannot override %s', async (_, path, policy, inputs, words) => {
  const as = (await mint([path], ['admin'])) as never;
  await checked(server, policy, { inputs, network: policy === path });
  const { id } = (await commitByApi(server, path, { change: 'change' }, { as })).body;

  const { body } = await server.api('POST', `/proposals/${id}/integrate`, { override: 'Urgent' }, { as });

  expect(body).toMatchObject({ code: 'OUT_OF_SCOPE', detail: expect.stringContaining(words) });
  expect(JSON.stringify(body)).not.toContain('unseen');
  expect((await proposalOf(server, id)).state).toBe('blocked');
});

test("a refusal that concerns another token does not list that token's other paths", async () => {
  const as = (await mint(['/shared'], ['admin'])) as never;
  const wide = await mint(['/'], ['push'], { paths: ['/shared/own', '/unseen'] });
  await commitByApi(server, '/shared', { first: 'first' });
  const theirs = await commitByApi(server, '/shared', { theirs: 'theirs' }, { as: wide as never });
  const draft = await commitByApi(server, '/shared', { mine: 'mine' }, { as, draft: true });

  const adopted = await server.api('POST', `/proposals/${draft.body.id}/adopt`, { owner: wide.name }, { as });
  const shown = await ask(as, `/operations/${theirs.body.operationId}`);

  expect(theirs.body.detail).toContain('/unseen');
  expect([adopted.body.code, shown.body.refusal.code]).toEqual(['OUT_OF_SCOPE', 'OUT_OF_SCOPE']);
  expect(JSON.stringify([adopted.body, shown.body])).not.toContain('unseen');
});

test('a revert, a backport or a push to a branch does not tell where a move has taken a directory', async () => {
  const as = await mint(['/farm']);
  await released(server, '/farm', {}, { 'barn/tool': 'tool', gate: 'gate' });
  const [farm, clone] = [await server.clone('/farm', as), await server.clone('/farm/barn', as)];
  await setPolicy(server, '/farm/barn', { approvals: { min: 1 } });
  await commitAndPropose(clone, { more: 'more' });
  const [{ id }] = (await ask(as, '/operations?path=/farm/barn&kind=publication')).body.items;
  expect((await server.api('POST', '/moves', { from: '/farm/barn', to: '/unseen/barn', yes: true })).status).toBe(200);

  const reverted = await server.api('POST', `/operations/${id}/revert`, {}, { as });
  const backported = await server.api('POST', `/operations/${id}/backport`, { to: RELEASE }, { as });
  await farm.commit({ 'barn/tool': 'mended' });
  const pushed = await pushBranch(farm, RELEASE);

  expect([reverted.status, backported.status, pushed.refusal]).toEqual([404, 404, 'POLICY_DENIED']);
  expect(pushed.stderr).not.toContain('unseen');
});

test('a limited token is told what its own protected branch needs', async () => {
  await released(server, '/reviewed', { approvals: { min: 1 } });
  const clone = await server.clone('/reviewed', await mint(['/reviewed']));
  await clone.commit({ fix: 'fix' });

  expect((await pushBranch(clone, RELEASE)).stderr).toContain('1 approval, for /reviewed');
});
