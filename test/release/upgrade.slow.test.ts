import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { contentOf, TRACK, useGitLfs } from '../lfs/support';
import { Clone, noise, scratch, TestServer, until } from '../support';
import { BUILD_TIMEOUT_MS, RELEASES, TODAY, type Version } from './releases';
import { call, eventsUpTo, propose, untilState } from './support';

useGitLfs();

/** What a server says of the things that it keeps. None of it changes until someone acts. */
const READS = [
  '/signing-key',
  '/views?state=tombstone',
  '/log?path=/app',
  '/tags?path=/app',
  '/mounts',
  '/tokens',
  '/policies/history?path=/gated',
  '/leases',
  '/worktrees?status=false',
  '/proposals',
  '/operations?path=/app',
  '/audit?path=/app',
];
const REPOSITORIES = ['/app', '/app/web', '/art', '/gated', '/third-party/lib'];

async function contentsOf(server: TestServer) {
  const reads = READS.map(async (path) => [path, await call(server, 'GET', path)]);
  const local = await Clone.init();
  const refs = REPOSITORIES.map(async (path) => [
    path,
    await local.lines('ls-remote', '--symref', server.gitUrl(path)),
  ]);
  return Object.fromEntries(await Promise.all([...reads, ...refs]));
}

/** Gives a server one of each thing that it can keep. */
async function fill(server: TestServer) {
  const app = await server.seed('/app', { 'web/index.html': server.name, 'old/notes.txt': 'notes' });
  const [web, old] = [await server.clone('/app/web'), await server.clone('/app/old')];
  // A commit of its own, which the root's history alone could not bring back.
  await old.commitAndPush({ 'notes.txt': `more notes on ${server.name}` });
  await app.git('pull', '--rebase');
  await app.commitAndPush({ old: null });
  const squashed = await web.commit({ 'draft.txt': 'draft' });
  await web.commitAndPush({ 'draft.txt': null, 'final.txt': 'final' });
  await app.git('pull', '--rebase');
  await call(server, 'POST', '/tags', { path: '/app', name: 'light', commit: await app.head('HEAD^') });
  await call(server, 'POST', '/tags', { path: '/app', name: 'v1', commit: await app.head(), message: 'First' });

  const mount = await server.seed('/third-party/lib', { 'lib.c': server.name });
  await mount.git('tag', '--message', 'Upstream', 'v2');
  await mount.git('push', 'origin', 'v2', 'HEAD:refs/heads/side');
  const picture = noise(3000);
  const art = await server.seed('/art', { ...TRACK, 'hero.bin': picture });
  await art.git('lfs', 'lock', 'hero.bin');

  const mint = async (name: string, more: object) => ({
    secret: (await call(server, 'POST', '/tokens', { name, ...more })).secret,
  });
  const tokens = {
    dev: await mint('dev', { paths: ['/gated', '/leased'] }),
    lead: await mint('lead', { roles: ['review'] }),
    revoked: await mint('revoked', {}),
  };
  await call(server, 'DELETE', '/tokens/revoked');

  await server.seed('/leased', { 'schema.sql': server.name });
  const lease = await call(
    server,
    'POST',
    '/leases',
    { scope: '/leased', mode: 'exclusive', ttlSeconds: 3600 },
    tokens.dev,
  );
  await server.seed('/work', { 'main.ts': server.name });
  const { id, directory } = await call(server, 'POST', '/worktrees', { name: 'task', path: '/work' });
  await new Clone(directory).commit({ 'unlanded.ts': 'work' });

  const gated = await server.seed('/gated', { 'first.txt': server.name }, tokens.dev);
  await call(server, 'PUT', '/policies?path=/gated', { approvals: { min: 1 } });
  const proposal = await propose(server, gated, { 'second.txt': 'second' });
  expect(proposal.state).toBe('blocked');
  return { app, web, old, squashed, mount, picture, tokens, lease, worktree: { id, directory }, proposal };
}

function local(version: Version, command: string, directory: string, { dataDir, databaseUrl }: TestServer) {
  return version.cli([command, directory, '--data', dataDir], { env: { DATABASE_URL: databaseUrl } });
}

describe.each(RELEASES)('what %s left', (_, release) => {
  const settings = { worktrees: { roots: [realpathSync(scratch('root'))] } };
  const temporal = { schedules: { reap: '30s' } };
  const upgraded = new TestServer({ settings, temporal, launcher: release.launcher });
  const restored = new TestServer({ settings, temporal, embedded: ['temporal'] });
  const backup = scratch('backup');
  let workflows: Client;
  let left: Awaited<ReturnType<typeof fill>>;
  let contents: object;
  let events: { number: number }[];
  let blockedRunId: string;
  let cutOff: string;

  beforeAll(async () => {
    workflows = new Client({ connection: await Connection.connect({ address: process.env.TEST_TEMPORAL_ADDRESS }) });
    await release.build();
    await upgraded.create();
    left = await fill(upgraded);
    events = await eventsUpTo(upgraded, ({ type }) => type === 'proposal.blocked');
    contents = await contentsOf(upgraded);
    expect(await local(release, 'backup', backup, upgraded)).toMatchObject({ code: 0 });

    const { status, runId } = await workflows.workflow.getHandle(left.proposal.operationId).describe();
    expect(status.name).toBe('RUNNING');
    blockedRunId = runId;
    const late = await upgraded.clone('/late');
    cutOff = await late.commit({ 'late.txt': upgraded.name });
    upgraded.failpoints.arm('check.before', 'hold');
    const pushing = late.tryPush();
    await upgraded.failpoints.reached('check.before');
    await upgraded.stop();
    expect((await pushing).ok).toBe(false);
    upgraded.failpoints.release('check.before');
  }, BUILD_TIMEOUT_MS);

  afterAll(() => Promise.all([upgraded.stop(), restored.stop(), workflows.connection.close()]));

  /** What holds however today's code came by the data. */
  function carriesOn(server: TestServer) {
    async function pointedHere(clone: Clone, path: string) {
      const copy = await Clone.from(clone.dir);
      await copy.git('remote', 'set-url', 'origin', server.gitUrl(path));
      return copy;
    }

    test('every ref and record reads as it did', async () => {
      expect(await contentsOf(server)).toMatchObject(contents);
    });

    test('an old clone pushes, and its parent pulls the change', async () => {
      const web = await pointedHere(left.web, '/app/web');
      await web.git('fetch');
      await web.git('reset', '--hard', 'origin/main');
      await web.commitAndPush({ 'after.txt': server.name });
      const app = await pointedHere(left.app, '/app');
      await app.git('pull', '--ff-only', '--tags');

      expect(await app.lines('ls-files')).toEqual(['web/after.txt', 'web/final.txt', 'web/index.html']);
      expect(await app.git('describe')).toMatch(/^v1-1-g/);
    });

    test('a tombstone continues its history when its directory comes back', async () => {
      await server.seed('/app', { 'old/notes.txt': server.name });
      const old = await pointedHere(left.old, '/app/old');
      await old.git('pull', '--ff-only');

      expect(readFileSync(join(old.dir, 'notes.txt'), 'utf8')).toBe(server.name);
    });

    test('a mount takes a push, which reaches the root', async () => {
      await (await pointedHere(left.mount, '/third-party/lib')).commitAndPush({ 'lib.h': server.name });

      expect(await server.files('/third-party')).toEqual(['lib/lib.c', 'lib/lib.h']);
    });

    test('an LFS file checks out, and is still locked', async () => {
      const art = await server.clone('/art');

      expect(contentOf(art, 'hero.bin')).toEqual(left.picture);
      expect(await art.git('lfs', 'locks')).toMatch(/^hero.bin\s+admin/);
    });

    test('a token keeps its scope, and a revoked one stays revoked', async () => {
      const outside = { scope: '/app', mode: 'soft', ttlSeconds: 60 };

      expect((await server.api('POST', '/leases', outside, { as: left.tokens.dev })).body.code).toBe('OUT_OF_SCOPE');
      expect((await server.api('GET', '/queue', undefined, { as: left.tokens.revoked })).status).toBe(401);
    });

    test('a lease keeps others out, and its holder lands with the same fencing token', async () => {
      const clone = await server.clone('/leased');
      await clone.commit({ 'schema.sql': `changed on ${server.name}` });
      expect((await clone.tryPush()).refusal).toBe('LEASE_HELD');

      await clone.git('remote', 'set-url', 'origin', server.gitUrl('/leased', left.tokens.dev));
      await clone.push(undefined, `--push-option=fence=${left.lease.fencingToken}`);
    });

    test('a blocked proposal lands once approved, and the policy holds the next', async () => {
      const { id, head, operationId } = left.proposal;
      expect(await server.files('/gated')).toEqual(['first.txt']);
      expect((await call(server, 'GET', '/queue')).blocked.waits).toMatchObject([{ kind: 'approval', oldestId: id }]);
      await call(server, 'POST', `/proposals/${id}/reviews`, { head, decision: 'approve' }, left.tokens.lead);

      expect(await untilState(server, left.proposal, 'integrated')).toMatchObject({ operationId });
      expect(await server.files('/gated')).toEqual(['first.txt', 'second.txt']);
      const next = await propose(server, await server.clone('/gated', left.tokens.dev), { 'third.txt': server.name });
      expect(next).toMatchObject({ id: id + 1, state: 'blocked' });
    });

    test('an old token that is rotated lasts as long again', async () => {
      const { expiresAt } = await call(server, 'POST', '/tokens/lead/rotate', {});

      expect(Math.round((Date.parse(expiresAt) - Date.now()) / 86_400_000)).toBe(30);
    });

    test('old events are kept, and new ones are numbered after them', async () => {
      const now = await eventsUpTo(server, ({ type }) => type === 'proposal.reviewed');

      expect(now.slice(0, events.length)).toMatchObject(events);
      expect(now.map(({ number }) => number)).toEqual(now.map((_, index) => index + 1));
    });

    test('the commits behind a squash outlive a garbage collection', async () => {
      await call(server, 'POST', '/gc', { graceSeconds: 0 });
      const root = await server.clone('/');
      expect(await root.lines('rev-list', '--all')).not.toContain(left.squashed);
      await root.git('fetch', 'origin', left.squashed);

      expect(await root.git('show', `${left.squashed}:draft.txt`)).toBe('draft');
    });
  }

  async function expectVerified(server: TestServer) {
    const { code, stdout } = await server.cli(['verify', '--json']);
    expect({ code, ...JSON.parse(stdout) }).toMatchObject({ code: 0, ok: true, problems: [] });
  }

  describe("opened in place by today's code", () => {
    beforeAll(() => {
      upgraded.options.launcher = undefined;
      return upgraded.restart();
    });

    test('a push that the old server was killed in lands', async () => {
      await until(async () => (await upgraded.tip('/late')) === cutOff);
    });

    carriesOn(upgraded);

    test('the workflow that landed the proposal is the one that the old server started', async () => {
      await workflows.workflow.getHandle(left.proposal.operationId, blockedRunId).result();

      expect((await workflows.workflow.getHandle(left.proposal.operationId).describe()).runId).toBe(blockedRunId);
    });

    test("a worktree's commit lands, and then it is archived", async () => {
      const { id, directory } = left.worktree;
      expect((await upgraded.api('POST', `/worktrees/${id}/archive`, {})).body.code).toBe('UNSAVED_WORK');
      expect(await upgraded.cli(['worktree', 'land'], { cwd: directory })).toMatchObject({ code: 0 });
      await call(upgraded, 'POST', `/worktrees/${id}/archive`, {});

      expect(await upgraded.files('/work')).toEqual(['main.ts', 'unlanded.ts']);
      expect(existsSync(directory)).toBe(false);
    });

    test('verify finds nothing wrong', () => expectVerified(upgraded));
  });

  describe("restored from its backup by today's code, with a new Temporal", () => {
    beforeAll(async () => {
      await upgraded.stop();
      await upgraded.sql(`CREATE DATABASE ${restored.name}`);
      expect(await local(TODAY, 'restore', backup, restored)).toMatchObject({ code: 0 });
      await restored.restart();
    });

    carriesOn(restored);

    test('verify finds nothing wrong', () => expectVerified(restored));
  });
});
