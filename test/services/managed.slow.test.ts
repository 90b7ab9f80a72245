import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { MAIN_JS, run, scratch, TestServer } from '../support';
import { certificates } from '../support/certificates';
import { PASSWORD, postgresPrograms, query, startManagedPostgres, startPgBouncer } from './support';

const { file, certify } = certificates();
const stoppables = [];
const owned = <T>(one: T) => (stoppables.push(one), one);
let postgres, old, newest: string, server: TestServer, commit: string, backup: string;
let databases = 0;

beforeAll(async () => {
  await Promise.all([certify('ca'), certify('stranger')]);
  await certify('server', 'ca', 'IP:127.0.0.1');
  [postgres, old] = await Promise.all([15, 14].map(async (major) => owned(await startManagedPostgres(major, file))));
  newest = await postgresPrograms(18);
  await postgres.admin('postgres', 'CREATE DATABASE live');
  await postgres.admin(
    'live',
    'GRANT CREATE ON SCHEMA public TO app',
    "CREATE EXTENSION pg_stat_statements; COMMENT ON SCHEMA public IS 'made by the provider'",
    'CREATE SCHEMA provider; CREATE TABLE provider.private (secret text)',
  );
  server = serverOn(postgres.url('live', 'app', `sslmode=verify-full&sslrootcert=${file('ca.pem')}`));
  await server.restart();
  commit = await (await server.seed('/app', { 'a.txt': 'over TLS' })).head();
  backup = await backUp(server);
}, 900_000);
afterAll(async () => {
  for (const one of stoppables.reverse()) await one.stop();
});

function serverOn(url: string, dataDir?: string, env = {}) {
  const made = owned(new TestServer({ env: { DATABASE_URL: url, ...env } }));
  return Object.assign(made, { databaseUrl: url, dataDir: dataDir ?? made.dataDir });
}

async function newDatabase(...statements: string[]) {
  const name = `d${++databases}`;
  await postgres.admin('postgres', `CREATE DATABASE ${name}`);
  await postgres.admin(name, ...statements);
  return name;
}
const usableDatabase = () => newDatabase('GRANT CREATE ON SCHEMA public TO app');

function local(args: string[], { dataDir, options }: TestServer, env = {}) {
  return run(process.execPath, [MAIN_JS, ...args, '--data', dataDir], { env: { ...options.env, ...env } });
}

async function backUp(of: TestServer, env = {}) {
  const directory = scratch('backup');
  const { code, stderr } = await local(['backup', directory], of, env);
  expect({ code, stderr }).toEqual({ code: 0, stderr: expect.not.stringMatching(/warning/i) });
  return directory;
}

/** With no server's address to ask, doctor examines what a start would need. */
async function doctor(of: TestServer, env = {}) {
  const down = { TRUNKLINE_URL: 'down', TRUNKLINE_PORT: '0', TEMPORAL_ADDRESS: process.env.TEST_TEMPORAL_ADDRESS };
  const { checks } = JSON.parse((await local(['doctor', '--json'], of, { ...down, ...env })).stdout);
  return Object.fromEntries(checks.map((check) => [check.name, check]));
}

/** Every table's rows, less those that running processes keep rewriting. */
async function contentsOf({ databaseUrl }: TestServer) {
  const rows = await query(
    databaseUrl,
    `SELECT tablename, query_to_xml(format('SELECT t::text FROM %I t ORDER BY 1', tablename), true, true, '') AS xml
     FROM pg_tables WHERE schemaname = current_schema() AND tablename NOT IN ('workers', 'gateways') ORDER BY 1`,
  );
  return rows.map(({ tablename, xml }) => [tablename, xml]);
}

async function expectRestores(directory: string, target: TestServer) {
  expect(await local(['restore', directory], target)).toMatchObject({ code: 0 });
  target.options.role = 'gateway';
  await target.restart();
  expect(await target.tip('/app')).toBe(commit);
  expect(target.main.output).not.toMatch(/warning/i);
  await target.stop();
}

/** The message of a command that failed: one line, with no stack trace and no password. */
function complaintIn(output: string) {
  expect(output).toMatch(/^trunkline: .*\n$/);
  for (const form of [PASSWORD, encodeURIComponent(PASSWORD)]) expect(output).not.toContain(form);
  return output.slice('trunkline: '.length).trim();
}

async function expectRefusedByAll(url: string, cause: RegExp) {
  const refused = serverOn(url);
  const gateway = refused.spawn('gateway');
  await expect(gateway.ready()).rejects.toThrow(cause);
  const [{ postgres: check }, restore] = await Promise.all([
    doctor(refused),
    local(['restore', backup], serverOn(url)),
  ]);
  expect(check).toMatchObject({ ok: false, detail: complaintIn(gateway.output) });
  expect(complaintIn(restore.stderr)).toBe(check.detail);
}

test.each([
  [`sslmode=require&sslrootcert=${file('ca.pem')}`, {}],
  ['sslmode=no-verify', {}],
  ['sslmode=require&uselibpqcompat=true&options=-c%20work_mem%3D8MB', {}],
  [`sslmode=verify-ca&uselibpqcompat=true&sslrootcert=${file('ca.pem')}`, {}],
  ['sslmode=verify-full&sslrootcert=system', { NODE_EXTRA_CA_CERTS: file('ca.pem') }],
])('it backs up, restores and serves over TLS, as a role that owns nothing: %#', async (parameters, env) => {
  const directory = await backUp(serverOn(postgres.url('live', 'app', parameters), server.dataDir, env));
  await expectRestores(directory, serverOn(postgres.url(await usableDatabase(), 'app', parameters), undefined, env));
});

test.each([
  ['sslmode=require', /certificate.*sslrootcert=FILE.*sslmode=no-verify/],
  [`sslmode=verify-full&sslrootcert=${file('stranger.pem')}`, /certificate.*sslrootcert=FILE/],
  [`sslmode=verify-full&sslrootcert=${file('absent.pem')}`, /Cannot use DATABASE_URL.*absent\.pem/],
  ['sslmode=disable', /no encryption.*add sslmode=verify-full/],
  ['sslmode=no-verify&password=wrong', /password authentication failed/],
])('a connection that cannot be made is explained alike by a start, doctor and restore: %#', (parameters, cause) =>
  expectRefusedByAll(postgres.url('live', 'app', parameters), cause),
);

test('a database that will not do is refused, with the command that mends it', async () => {
  await postgres.admin('postgres', "CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0");
  await expectRefusedByAll(postgres.url('latin'), /encoding is LATIN1.*createdb -E UTF8/);
  await expectRefusedByAll(postgres.url(await newDatabase()), /GRANT USAGE, CREATE ON SCHEMA public TO app/);
  await expectRefusedByAll(`${postgres.url('live')}&options=-c%20default_transaction_read_only%3Don`, /read-only/);
});

test('a role that does not own the tables serves once it has rights to them, but cannot migrate', async () => {
  await postgres.admin('postgres', `CREATE ROLE guest LOGIN PASSWORD $p$${PASSWORD}$p$`);
  await expectRefusedByAll(postgres.url('live', 'guest'), /guest lacks rights on .* GRANT app TO guest/);

  const grants = ['TABLES', 'SEQUENCES'].map((kind) => `GRANT ALL ON ALL ${kind} IN SCHEMA public TO guest`);
  await postgres.admin('live', ...grants);
  const guest = serverOn(postgres.url('live', 'guest'), server.dataDir);
  await (await guest.spawn('gateway').ready()).kill();
  await backUp(guest);

  await postgres.admin('live', "UPDATE migrations SET name = '_' || name WHERE id = 2");
  const { postgres: check } = await doctor(guest);
  await postgres.admin('live', "UPDATE migrations SET name = ltrim(name, '_')");
  expect(check).toMatchObject({ ok: false, detail: expect.stringContaining('Start it once as app') });
});

test('PostgreSQL 14 is refused, but an installation that is on it already starts, warns, and can move', async () => {
  await expectRefusedByAll(old.url('postgres'), /PostgreSQL 14\.\d+.* is too old.*15 or later/);

  await query(
    old.url('postgres'),
    readFileSync(join(__dirname, '../../db/migrations/001_schema.sql'), 'utf8'),
    'CREATE TABLE migrations (id serial PRIMARY KEY, name varchar(255) NOT NULL, run_on timestamp NOT NULL)',
    "INSERT INTO migrations (name, run_on) VALUES ('001_schema', now())",
  );
  const stranded = serverOn(old.url('postgres'));
  expect((await stranded.spawn('gateway').ready()).output).toContain('is too old: move to 15 or later');
  const moved = serverOn(postgres.url(await usableDatabase()));
  expect(await local(['restore', await backUp(stranded)], moved)).toMatchObject({ code: 0 });
  expect(await contentsOf(moved)).toEqual(await contentsOf(stranded));
});

test('it restores, lands pushes and backs up through PgBouncer in session mode', async () => {
  const bouncer = owned(await startPgBouncer(postgres.port, 'pool_mode = session'));
  const pooled = serverOn(bouncer.url(await usableDatabase()));
  expect(await doctor(pooled)).toMatchObject({ postgres: { ok: true }, backup: { ok: true } });
  expect(await local(['restore', backup], pooled)).toMatchObject({ code: 0 });
  await pooled.restart();
  await pooled.seed('/pooled', { 'b.txt': 'through the pooler' });

  expect(await pooled.files('/')).toEqual(['app/a.txt', 'pooled/b.txt']);
  expect((await pooled.api('POST', '/gc', {})).status).toBe(200);
  await expectRestores(await backUp(pooled), serverOn(bouncer.url(await usableDatabase())));
});

test.each([
  [['pool_mode = transaction']],
  [['pool_mode = transaction', 'server_round_robin = 1']],
  [['pool_mode = statement']],
])('a pooler that shares sessions is refused: %j', async (settings) => {
  const url = owned(await startPgBouncer(postgres.port, ...settings)).url('live');
  await Promise.all([1, 2, 3].map(() => query(url, 'SELECT pg_sleep(0.3)')));
  await expectRefusedByAll(url, /pooler in transaction or statement mode.*pool_mode = session/);
});

test('a backup by a newer pg_dump restores every table, even one that no migration made', async () => {
  await server.main.kill();
  await query(server.databaseUrl, "CREATE TABLE later AS SELECT 'SET transaction_timeout = 0;' AS line");
  const directory = await backUp(server, { TRUNKLINE_PROGRAMS_POSTGRES: newest });
  const target = serverOn(postgres.url(await usableDatabase()));

  const older = { TRUNKLINE_PROGRAMS_POSTGRES: await postgresPrograms(15) };
  expect((await local(['restore', directory], target, older)).stderr).toMatch(/no older than .* the pg_dump that made/);
  expect(await local(['restore', directory], target)).toMatchObject({ code: 0 });
  expect(await contentsOf(target)).toEqual(await contentsOf(server));
});

test('an older pg_dump is refused by backup and by doctor', async () => {
  const env = { TRUNKLINE_PROGRAMS_POSTGRES: await postgresPrograms(14) };
  const directory = scratch('backup');
  const { stderr } = await local(['backup', directory], server, env);

  expect((await doctor(server, env)).backup).toMatchObject({ ok: false, detail: expect.stringMatching(/15 or later/) });
  expect(stderr).toMatch(/trunkline: This needs pg_dump.* 15 or later.*programs\.postgres/);
  expect(readdirSync(directory)).toEqual([]);
});

test('a restore that fails part of the way leaves the database empty', async () => {
  const name = await newDatabase('GRANT CREATE ON SCHEMA public TO app', 'CREATE VIEW webhooks AS SELECT');
  const { stderr } = await local(['restore', backup], serverOn(postgres.url(name)));

  expect(stderr).toMatch(/still empty:\n.*"webhooks" already exists/);
  expect(await postgres.admin(name, "SELECT FROM pg_tables WHERE schemaname = 'public'")).toEqual([]);
});

test("an installation in a role's own schema restores where that schema is, and into an embedded database", async () => {
  const inSchema = async () => serverOn(postgres.url(await newDatabase('CREATE SCHEMA app AUTHORIZATION app')));
  const own = await inSchema();
  await own.restart();
  commit = await (await own.seed('/app', { 'a.txt': 'in a schema' })).head();
  const directory = await backUp(own);

  const { stderr } = await local(['restore', directory], serverOn(postgres.url(await usableDatabase())));
  expect(stderr).toMatch(/belong in the schema app.*CREATE SCHEMA/);
  await expectRestores(directory, await inSchema());
  const embedded = owned(new TestServer({ embedded: ['postgres'] }));
  expect(await local(['restore', directory], embedded)).toMatchObject({ code: 0 });
  await embedded.restart();
  expect(await embedded.tip('/app')).toBe(commit);
});
