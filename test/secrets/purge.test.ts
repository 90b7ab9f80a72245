import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  commitAndPropose,
  eventsOf,
  integrate,
  Issuer,
  proposalOf,
  propose,
  read,
  review,
  setPolicy,
  untilState,
} from '../proposals/support';
import { lfsCall, lfsObject, upload } from '../scopes/support';
import { manyFiles, Store } from '../storage/support';
import { Clone, expectWhole, noise, run, scratch, until, useServer } from '../support';
import { checked, offerAll } from '../trains/support';
import { followAdvice, MAKERS, placesHolding, purge } from './support';

const server = useServer({
  tokens: { dev: {}, limited: { paths: ['/old'], readPaths: ['/old'] }, lead: { roles: ['review'] } },
});
const store = new Store(server);
const REMOVED = '***REMOVED***';

/** A directory with a commit before the leak, and one after it. */
async function leaky(path: string) {
  const text = MAKERS.github();
  const clone = await server.seed(path, { 'first.txt': 'first' }, 'dev');
  const before = await clone.head();
  await clone.commitAndPush({ 'config/.env': `A=1\nTOKEN=${text}\n` });
  await clone.commitAndPush({ 'later.txt': 'later' });
  return { text, clone, before };
}

test('a dry run changes nothing, and a purge leaves the text in no view, tombstone, tag, mount, pack or row', async () => {
  const { text, clone, before } = await leaky('/all/app');
  const parent = await server.clone('/all');
  await server.seed('/all/gone', { key: text });
  await parent.git('pull');
  await parent.commitAndPush({ gone: null, [`${text}.txt`]: 'named' }, `Rotate ${text}`);
  await server.api('POST', '/tags', { name: 'v1', path: '/all/app', message: `With ${text}` });
  const mount = await server.seed('/third-party/lib', {
    ...manyFiles(),
    'wide.ps1': Buffer.from(`\ufeff${text}`, 'utf16le'),
  });
  await mount.commit({ side: text });
  await mount.push('HEAD:refs/heads/side');
  await store.repack();
  const { id } = await commitAndPropose(clone, { draft: text }, 'draft');
  await server.api('POST', `/proposals/${id}/comments`, { body: `Is ${text} real?` });
  await eventsOf(server, id, 'commented');
  const stranger = await Clone.init(server.gitUrl('/all/app'));
  const garbage = await stranger.commit({ refused: `garbage ${text}` });
  expect([(await stranger.tryPush('+HEAD:main')).ok, await store.has(garbage)]).toEqual([false, true]);
  const [oldTip, oldRoot, oldIds] = [await server.tip('/all/app'), await server.tip('/'), await store.ids()];
  writeFileSync(join(server.home, 'leaked.txt'), `\ufeff${text}\r\n`);

  const dry = await server.cli(['purge', '--text-file', 'leaked.txt']);
  expect(dry.stdout).toMatch(/Would rewrite[^]*\.env[^]*\/all\/gone \(tombstone\)[^]*1 in comments[^]*add --yes/);
  expect([await server.tip('/'), await store.ids()]).toEqual([oldRoot, oldIds]);
  expect(await placesHolding(server, text)).toEqual(
    expect.arrayContaining(['objects', 'comments', 'audit_log', 'events']),
  );

  const done = await server.cli(['purge', '--text-file', 'leaked.txt', '--yes']);
  expect(done).toMatchObject({ code: 0, stdout: expect.stringMatching(/Rewrote[^]*cannot reach[^]*backups/) });
  expect(dry.stdout + done.stdout + done.stderr).not.toContain(text);
  expect(await placesHolding(server, text)).toEqual([]);
  expect(store.packFiles('.pack')).toHaveLength(store.packFiles('.idx').length);
  await expectWhole(server);

  const fresh = await server.clone('/all/app');
  expect(await fresh.git('show', 'v1:config/.env')).toBe(`A=1\nTOKEN=${REMOVED}`);
  expect(await fresh.head('HEAD~2')).toBe(before);
  expect((await server.cli(['purge', '--map', oldTip])).stdout.trim()).toBe(await fresh.head());
  expect((await fresh.tryGit('fetch', 'origin', oldTip)).ok).toBe(false);
  expect((await server.api('GET', `/tree?path=/&rev=${oldRoot}`)).status).toBe(404);
  expect(await server.files('/all')).toContain(`${REMOVED}.txt`);
  const mounted = await server.clone('/third-party/lib');
  expect(await mounted.git('show', 'origin/side:side')).toBe(REMOVED);
  expect((await mounted.run(['show', 'HEAD:wide.ps1'])).bytes.toString('utf16le')).toBe(`\ufeff${REMOVED}`);
  await expect(server.sql('DELETE FROM audit_log')).rejects.toThrow('append-only');
  await until(async () => (await server.sql("SELECT FROM events WHERE type = 'history.purged'")).length === 1);
  expect((await server.api('GET', '/operations?kind=purge')).body.items).toMatchObject([
    { state: 'done', requester: 'admin' },
  ]);
  expect((await server.cli(['purge', '--text-file', 'leaked.txt', '--yes'])).stdout).toContain('Nothing on the server');
});

test("a squash names its rewritten originals, and the server's signatures still verify", async () => {
  const text = MAKERS.privatekey();
  const clone = await server.seed('/squash', { a: 'a' });
  await clone.commit({ 'id.pem': text.replaceAll('\n', '\r\n') });
  await clone.commitAndPush({ 'id.pem': null, b: 'b' });

  await purge(server, { text });
  await store.gc();

  const fresh = await server.clone('/squash');
  const [original] = /^\w{40}(?= )/m.exec(await fresh.git('log', '-1', '--format=%B'));
  await fresh.git('fetch', 'origin', original);
  expect(await fresh.git('show', `${original}:id.pem`)).toBe(REMOVED);
  const env = { GNUPGHOME: scratch('gpg') };
  await run('gpg', ['--no-autostart', '--import'], { env, input: (await server.api('GET', '/signing-key')).body });
  expect(await fresh.run(['verify-commit', 'HEAD'], { env })).toMatchObject({ ok: true });
});

describe('a clone from before the purge lands its own work by following the printed commands', () => {
  let leak: Awaited<ReturnType<typeof leaky>>;
  const clones: Record<string, Clone> = {};
  let waiting: number;

  beforeAll(async () => {
    leak = await leaky('/old');
    for (const name of ['proposal', 'forced', 'merged', 'waiting', 'pulled'])
      clones[name] = await server.clone('/old', 'dev');
    clones.shallow = await server.clone('/old', 'dev', '--depth=1');
    clones.limited = await server.clone('/old', 'limited');
    clones['limited-shallow'] = await server.clone('/old', 'limited', '--depth=1');
    waiting = (await commitAndPropose(clones.waiting, { draft: 'draft' }, 'draft')).id;
    for (const [name, clone] of Object.entries(clones)) await clone.commit({ [name]: 'mine' });
    await purge(server, { text: leak.text });
  });
  afterEach(async () => expect(await placesHolding(server, leak.text)).toEqual([]));

  test.each(['proposal', 'shallow', 'limited', 'limited-shallow'])('with a %s push', async (name) => {
    await followAdvice(clones[name], await propose(clones[name]));
    expect(await read(server, `/old/${name}`)).toBe('mine');
  });

  test('with a forced push', async () => {
    await followAdvice(clones.forced, await clones.forced.tryPush('HEAD:main', '--force'));
    expect(await server.tip('/old')).toBe(await clones.forced.head());
    expect(await read(server, '/old/forced')).toBe('mine');
  });

  test('after it has merged the new history into the old', async () => {
    await clones.merged.git('pull', '--no-rebase', '--no-edit', '--strategy-option=theirs');
    await followAdvice(clones.merged, await clones.merged.tryPush());
    expect(await read(server, '/old/merged')).toBe('mine');
  });

  test('on top of its own proposal, which that updates', async () => {
    expect(await followAdvice(clones.waiting, await propose(clones.waiting))).toContain(`Proposal ${waiting} landed`);
    expect([await read(server, '/old/draft'), await read(server, '/old/waiting')]).toEqual(['draft', 'mine']);
  });

  test('and an ordinary pull --rebase does too, but the purged file cannot come back', async () => {
    await clones.pulled.git('pull', '--rebase');
    await clones.pulled.push();
    await clones.pulled.commit({ again: `A=1\nTOKEN=${leak.text}\n` });
    expect((await clones.pulled.tryPush()).stderr).toMatch(/HISTORY_PURGED[^]*--find-object/);
  });
});

test('a waiting proposal is rewritten and keeps its approval, but a check of the old tree counts for nothing', async () => {
  const { text, clone } = await leaky('/wait');
  const ci = new Issuer('ci');
  const requiredChecks = [{ name: 'one' }, { name: 'two' }];
  await setPolicy(server, '/wait', { approvals: { min: 1 }, requiredChecks, trustedIssuers: [ci.trusted] });
  const { id, head } = await commitAndPropose(clone, { change: `also ${text}` });
  const lacking = (count: number) =>
    until(async () => {
      const proposal = await proposalOf(server, id);
      return proposal.missing.length === count && proposal;
    });
  await review(server, { id, head }, 'lead');
  await ci.attest(server, await lacking(2));
  await lacking(1);

  expect((await purge(server, { text })).proposals).toEqual([id]);

  const rewritten = await lacking(2);
  expect(rewritten.head).not.toBe(head);
  expect((await integrate(server, id, 'dev')).status).toBe(202);
  expect(await server.sql("SELECT FROM operations WHERE verdict IS NULL AND path = '/wait'")).toHaveLength(1);
  await ci.attest(server, rewritten);
  await ci.attest(server, await lacking(1));
  await untilState(server, id, 'integrated');
  expect(await read(server, '/wait/change')).toBe(`also ${REMOVED}`);
});

test("a train goes on with the new history, and a run's log loses the text even where two pieces share it", async () => {
  const text = MAKERS.npm();
  const runner = await checked(server, '/train', {}, { files: { '.npmrc': text } });
  const ids = await offerAll(server, '/train', 'a', 'b');
  const old = await runner.take();
  const parts = [`using ${text.slice(0, 9)}`, `${text.slice(9)} now\n`];
  for (const [part, piece] of parts.entries())
    await runner.post(`/runs/${old.id}/log`, { try: old.try, part, text: piece });

  await purge(server, { text });

  expect((await server.api('GET', `/runs/${old.id}/log`)).body).toMatch(/^using \*{3}REMOVED\*+ now\n$/);
  expect(await runner.settle(ids)).toEqual(['integrated', 'integrated']);
  expect(await placesHolding(server, text)).toEqual([]);
  await expectWhole(server);
});

test('while it works, reads go on and writes wait, and what came in meanwhile is purged too', async () => {
  const { text, clone } = await leaky('/busy');
  const bystander = await server.seed('/bystander', { a: 'a' });
  await bystander.commit({ b: 'b' });
  for (const name of ['purge.copied', 'purge.beforeCommit']) server.failpoints.arm(name, 'hold');
  const purging = purge(server, { text });
  await server.failpoints.reached('purge.copied');
  await clone.commitAndPush({ copy: `late ${text}` });
  server.failpoints.arm('claim.before', 'hold');
  const queued = commitAndPropose(clone, { queued: 'queued' });
  await server.failpoints.reached('claim.before');
  server.failpoints.release('purge.copied');
  await server.failpoints.reached('purge.beforeCommit');
  server.failpoints.release('claim.before');

  const pushing = bystander.push();
  await until(
    async () =>
      (await server.sql(`SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'`))
        .length,
  );
  expect(await server.files('/busy')).toContain('copy');
  expect(await read(server, '/bystander/b')).toBeUndefined();
  server.failpoints.release('purge.beforeCommit');
  await Promise.all([purging, pushing]);

  await untilState(server, (await queued).id, 'integrated');
  expect([await read(server, '/busy/copy'), await read(server, '/bystander/b')]).toEqual([`late ${REMOVED}`, 'b']);
  expect(await placesHolding(server, text)).toEqual([]);
  await expectWhole(server);
});

test('--blob removes the whole of one version of a file', async () => {
  const clone = await server.seed('/blob', { 'key.p12': noise(400_000), other: 'other' });
  const blob = await clone.head('HEAD:key.p12');
  await server.clone('/blob');
  await until(() => existsSync(join(server.dataDir, 'clones')));

  expect(await server.cli(['purge', '--blob', blob, '--yes'])).toMatchObject({ code: 0 });

  expect([await read(server, '/blob/key.p12'), await store.has(blob)]).toEqual([`${REMOVED}\n`, false]);
  expect(existsSync(join(server.dataDir, 'clones'))).toBe(false);
});

describe('in Git LFS', () => {
  const download = async (oid: string) => lfsCall(server, 'admin', '/large', 'GET', `objects/${oid}`);
  const pointedAt = async (file: string) => download(/sha256:(\w+)/.exec(await read(server, file))[1]);

  test('the text leaves the object, even across two pieces, and an old clone cannot upload it again', async () => {
    const text = MAKERS.github();
    const padding = 'x'.repeat(64 * 1024 - 10);
    const large = lfsObject(`${padding}${text} end`);
    await upload(server, 'admin', '/large', large);
    await server.seed('/large', { dump: large.pointer });

    expect(await purge(server, { text, dryRun: true })).toMatchObject({ lfsObjects: 1, fileNames: ['dump'] });
    expect((await download(large.oid)).status).toBe(200);
    await purge(server, { text });

    expect((await pointedAt('/large/dump')).body).toBe(`${padding}${REMOVED} end`);
    expect((await download(large.oid)).status).toBe(404);
    expect((await upload(server, 'admin', '/large', large)).status).toBe(200);
    expect((await download(large.oid)).status).toBe(404);
    await expectWhole(server);
  });

  test('--blob of a pointer removes what it points at', async () => {
    const large = lfsObject('a whole key');
    await upload(server, 'admin', '/large-key', large);
    const clone = await server.seed('/large-key', { key: large.pointer });

    await purge(server, { blob: await clone.head('HEAD:key') });

    expect((await pointedAt('/large-key/key')).body).toBe(`${REMOVED}\n`);
    expect((await download(large.oid)).status).toBe(404);
  });
});

test.each([
  [{ text: ' short\n' }, 400, 'at least 8'],
  [{}, 400, 'either text or blob'],
  [{ blob: '1'.repeat(40) }, 404, 'no blob'],
  [{ text: 'third-party' }, 409, 'CANNOT_PURGE'],
  [{ text: '**REMOVED**' }, 409, 'CANNOT_PURGE'],
])('%j is refused, and changes nothing', async (body, status, words) => {
  const root = await server.tip('/');
  const answer = await server.api('POST', '/purge', { ...body, dryRun: false });
  expect([answer.status, JSON.stringify(answer.body)]).toEqual([status, expect.stringContaining(words)]);
  expect(await server.tip('/')).toBe(root);
});
