import { execFileSync } from 'node:child_process';
import { appendFileSync, existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isAlive, logged, pidOf, postgresIn, scratchDir, sql, until } from './support';

test('data survives a stop and a start, under a long path with spaces', async () => {
  const dataDir = join(scratchDir(), 'a long name, '.repeat(10), "it's données");
  const first = await postgresIn(dataDir);
  await sql(first.url, "CREATE TABLE notes AS SELECT 'kept' AS note");
  const pid = pidOf(dataDir, 'postgres');

  await first.stop();
  expect(await isAlive(pid)).toBe(false);
  expect(existsSync(join(dataDir, 'postgres.pid'))).toBe(false);

  const { url, binDir } = await postgresIn(dataDir);
  expect(await sql(url, 'TABLE notes')).toEqual([{ note: 'kept' }]);
  expect(execFileSync(join(binDir, 'pg_dump'), [url]).toString()).toContain('kept');
});

test('it is durable, speaks UTF8 and has no TCP port', async () => {
  const { url } = await postgresIn(scratchDir());

  const settings = Object.fromEntries((await sql(url, 'SHOW ALL')).map(({ name, setting }) => [name, setting]));

  expect(settings).toMatchObject({ listen_addresses: '', fsync: 'on', server_encoding: 'UTF8', jit: 'off' });
});

test('it comes back on the same socket after kill -9, though a busy backend lingers', async () => {
  const dataDir = scratchDir();
  const { url } = await postgresIn(dataDir);
  await sql(url, "CREATE TABLE notes AS SELECT 'kept' AS note");
  const spin = "DO $$ BEGIN WHILE clock_timestamp() < now() + '60s' LOOP END LOOP; END $$";
  const busy = sql(url, spin).catch(() => 'cut off');
  await until(async () => (await sql(url, "SELECT FROM pg_stat_activity WHERE query LIKE 'DO %'")).length > 0);

  process.kill(pidOf(dataDir, 'postgres'), 'SIGKILL');
  await until(() => logged.includes('PostgreSQL is running again'));

  expect(logged).toContain('PostgreSQL died (SIGKILL); restarting it');
  expect(await busy).toBe('cut off');
  expect(await sql(url, 'TABLE notes')).toEqual([{ note: 'kept' }]);
});

test('stale files that name a reused pid neither stop a start nor harm that process', async () => {
  const dataDir = scratchDir();
  await (await postgresIn(dataDir)).stop();
  for (const file of ['postgres.pid', 'postgres/postmaster.pid'])
    writeFileSync(join(dataDir, file), `${process.pid}\n`);

  const { url } = await postgresIn(dataDir);

  expect(await sql(url, 'SELECT current_database() AS name')).toEqual([{ name: 'trunkline' }]);
});

test('a failed start quotes the cause', async () => {
  const dataDir = scratchDir();
  await (await postgresIn(dataDir)).stop();
  appendFileSync(join(dataDir, 'postgres', 'postgresql.conf'), 'no_such_setting = 1\n');

  await expect(postgresIn(dataDir)).rejects.toThrow(/PostgreSQL did not start.*no_such_setting/s);
});
