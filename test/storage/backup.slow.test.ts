import { createHash } from 'node:crypto';
import { cpSync, existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { amend, commitAndPropose, propose } from '../proposals/support';
import {
  expectWhole,
  MAIN_JS,
  noise,
  run,
  scratch,
  TestServer,
  until,
  useServer,
  type ServerOptions,
} from '../support';
import { BRANCHES_ON, pushBranch, RELEASE } from '../branches/support';
import { manyFiles, startAgents, Store, unique } from './support';

const server = useServer({ settings: { limits: { waitSeconds: 600 } } });
const store = new Store(server);
const backup = join(scratch('backups'), 'under load');
const lfsFile = noise(3000);
const others: TestServer[] = [];
afterAll(() => Promise.all(others.map((other) => other.stop())));

/** Runs `backup` or `restore` as on the server's own machine. */
function local(command: string, directory: string, of: TestServer) {
  const database = of.options.embedded ? {} : { DATABASE_URL: of.databaseUrl };
  const env = { ...database, TRUNKLINE_FAILPOINTS: of.failpoints.dir };
  return run(process.execPath, [MAIN_JS, command, directory, '--data', of.dataDir], { env });
}

async function blankServer(options: ServerOptions = {}) {
  const blank = new TestServer({ temporal: { schedules: { reap: '30s' } }, ...options });
  if (!options.embedded) await server.sql(`CREATE DATABASE ${blank.name}`);
  others.push(blank);
  return blank;
}

function lfs(of: TestServer, method: string, body?: Buffer) {
  const url = `${of.url}/app.git/info/lfs/objects/${createHash('sha256').update(lfsFile).digest('hex')}`;
  const headers = { Authorization: `Bearer ${of.secret()}`, Connection: 'close' };
  return fetch(`${url}?size=${lfsFile.length}`, { method, body, headers });
}

test('a backup taken under load restores whole, finishes what was in flight, and old clones go on pushing', async () => {
  const inFlight = await server.seed('/app', manyFiles());
  expect((await lfs(server, 'PUT', lfsFile)).ok).toBe(true);
  writeFileSync(join(server.dataDir, 'admin-token'), 'tl_kept\n', { mode: 0o600 });
  const reviser = await server.seed('/revised', { a: 'a\n' });
  const { id: revised } = await commitAndPropose(reviser, { a: 'first\n' }, 'draft');
  await amend(reviser, { a: 'second\n' });
  await propose(reviser, 'draft');
  await server.api('PUT', '/policies?path=/cut', BRANCHES_ON);
  const branched = await server.seed('/cut', { first: unique() });
  await pushBranch(branched, RELEASE);
  await branched.commit({ parked: unique() });
  await pushBranch(branched, 'idea');
  const stayer = await server.seed('/before', { a: 'a\n' });
  await server.api('POST', '/moves', { from: '/before', to: '/after' });
  const unfinished = await inFlight.commit({ 'in-flight.txt': unique() });
  server.failpoints.arm('check.before', 'hold');
  const pushing = inFlight.push();
  await server.failpoints.reached('check.before');
  const agents = await startAgents(server, ['/busy/a', '/busy/b']);
  await until(() => agents.landed.length > 1);
  const acknowledged = [...agents.landed];

  server.failpoints.arm('backup.dumped', 'hold');
  const backingUp = local('backup', backup, server);
  await server.failpoints.reached('backup.dumped');
  const upkeep = Promise.all([store.gc(), store.repack()]);
  const seen = agents.landed.length;
  await until(() => agents.landed.length > seen + 2);
  server.failpoints.release('backup.dumped');
  expect(await backingUp).toMatchObject({ code: 0, stderr: expect.stringContaining('copied') });
  server.failpoints.release('check.before');
  await Promise.all([upkeep, pushing, agents.stop()]);
  expect(statSync(backup).mode & 0o077).toBe(0);
  expect(await run('sha256sum', ['--check', '--quiet', 'SHA256SUMS'], { cwd: backup })).toMatchObject({ ok: true });

  const restored = await blankServer();
  expect(await local('restore', backup, restored)).toMatchObject({ code: 0 });
  await restored.restart();

  await expectWhole(restored);
  expect(await restored.tip('/app')).toBe(unfinished);
  expect((await restored.api('GET', `/proposals/${revised}/diff?since=1`)).body).toContain('-first\n+second\n');
  expect((await restored.api('GET', '/branches?path=/cut')).body.items).toMatchObject([
    { name: 'idea', commit: await branched.head(), protected: false },
    { name: RELEASE, commit: await branched.head('HEAD~'), protected: true },
  ]);
  expect([await restored.tip('/before'), await restored.tip('/after')]).toEqual(Array(2).fill(await stayer.head()));
  const history = await restored.sql('SELECT new_commit FROM reflog');
  expect(history.map((row) => row.new_commit)).toEqual(expect.arrayContaining(acknowledged));
  expect(Buffer.from(await (await lfs(restored, 'GET')).arrayBuffer())).toEqual(lfsFile);
  expect((await restored.api('GET', '/signing-key')).body).toBe((await server.api('GET', '/signing-key')).body);
  expect(readFileSync(join(restored.dataDir, 'admin-token'), 'utf8')).toBe('tl_kept\n');
  expect(statSync(join(restored.dataDir, 'admin-token')).mode & 0o077).toBe(0);
  // This clone has landed commits since the backup. Its next push brings them back.
  const [old] = agents.clones;
  await old.git('remote', 'set-url', 'origin', restored.gitUrl('/busy/a'));
  await old.commitAndPush({ 'after.txt': unique() });
  expect(await (await restored.clone('/busy/a')).head('HEAD^{tree}')).toBe(await old.head('HEAD^{tree}'));
});

test('an embedded database is restored, and backed up whether its server is stopped or running', async () => {
  const embedded = await blankServer({ embedded: ['postgres'] });
  const [stopped, running] = [scratch('stopped'), scratch('running')];
  expect(await local('restore', backup, embedded)).toMatchObject({ code: 0 });
  expect(await local('backup', stopped, embedded)).toMatchObject({ code: 0 });
  await embedded.restart();
  const commit = await (await server.clone('/app')).head();
  await until(async () => (await embedded.tip('/app')) === commit);
  expect(await local('backup', running, embedded)).toMatchObject({ code: 0 });

  for (const directory of [stopped, running]) {
    const copy = await blankServer();
    expect(await local('restore', directory, copy)).toMatchObject({ code: 0 });
    const [view] = await copy.sql(`SELECT commit FROM views WHERE path = '/app'`);
    expect([view.commit === commit, await new Store(copy).hasWhole(view.commit)]).toEqual([
      directory === running,
      true,
    ]);
  }
});

test('a backup waits for a running GC, and says so', async () => {
  server.failpoints.arm('gc.marked', 'hold');
  const collecting = store.gc();
  await server.failpoints.reached('gc.marked');
  const backingUp = local('backup', scratch('waited'), server);
  const asked = `SELECT FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'SELECT application_name%'`;
  await until(async () => (await server.sql(asked)).length > 0);
  server.failpoints.release('gc.marked');
  await collecting;
  expect(await backingUp).toMatchObject({ code: 0, stderr: expect.stringMatching(/^waiting for gc: /) });
});

test('a half-written or damaged backup is refused, and nothing is restored', async () => {
  const blank = await blankServer();
  const pack = `store.git/objects/pack/${readdirSync(join(backup, 'store.git/objects/pack'))[0]}`;
  const cases: [string, string | null, RegExp][] = [
    ['manifest.json', null, /never finished.*BACKUP_INCOMPLETE/],
    ['manifest.json', '{"form', /manifest.json is not one.*BACKUP_DAMAGED/],
    ['SHA256SUMS', '', /SHA256SUMS has changed.*BACKUP_DAMAGED/],
    [pack, null, /pack-\w+.idx is missing.*BACKUP_DAMAGED/],
    ['database.dump', 'PGDMP', /database.dump does not match its checksum.*BACKUP_DAMAGED/],
  ];
  for (const [name, content, message] of cases) {
    const copy = scratch('damaged');
    cpSync(backup, copy, { recursive: true });
    rmSync(join(copy, name));
    if (content !== null) writeFileSync(join(copy, name), content);

    expect(await local('restore', copy, blank)).toMatchObject({ code: 4, stderr: expect.stringMatching(message) });
    expect(existsSync(blank.dataDir) ? readdirSync(blank.dataDir) : []).toEqual([]);
  }
  expect(await blank.sql(`SELECT FROM pg_tables WHERE schemaname = 'public'`)).toEqual([]);
});

test('neither command overwrites anything, or mixes one server with another', async () => {
  const refused = (what: RegExp) => ({ code: 4, stderr: expect.stringMatching(what) });
  const usedDatabase = Object.assign(new TestServer({}), { databaseUrl: server.databaseUrl });
  const otherDatabase = Object.assign(await blankServer(), { dataDir: server.dataDir });

  expect(await local('backup', backup, server)).toMatchObject(refused(/under load is not empty.*TARGET_NOT_EMPTY/));
  expect(await local('restore', backup, server)).toMatchObject(refused(/data is not empty.*TARGET_NOT_EMPTY/));
  expect(await local('restore', backup, usedDatabase)).toMatchObject(refused(/already has tables.*TARGET_NOT_EMPTY/));
  expect((await local('backup', scratch(), otherDatabase)).stderr).toContain('does not belong with');
  await expectWhole(server);
});
