import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { findPostgres } from '../../cli/embedded/find-postgres';
import { afterTest, log, postgresIn, scratchDir, temporalIn } from './support';

function hideInstalledPrograms() {
  const { env } = process;
  process.env = { ...env, PATH: scratchDir(), XDG_CACHE_HOME: scratchDir() };
  afterTest(() => (process.env = env));
}

test('a missing Temporal names the command that installs it', async () => {
  hideInstalledPrograms();

  await expect(temporalIn(scratchDir())).rejects.toThrow('conda install -c conda-forge temporalio-cli');
});

test('a cluster is opened only by its own major version', async () => {
  const program = await findPostgres(undefined, log);
  const dataDir = scratchDir();
  mkdirSync(join(dataDir, 'postgres'));
  writeFileSync(join(dataDir, 'postgres', 'PG_VERSION'), '99\n');
  hideInstalledPrograms();

  await expect(postgresIn(dataDir)).rejects.toThrow('apt install postgresql-99');
  await expect(postgresIn(dataDir, { program })).rejects.toThrow(/holds version \d+\. It must hold PostgreSQL 99/);
});

test('a wrong setting is named, and never replaced by another program', async () => {
  const program = join(scratchDir(), 'absent');

  await expect(findPostgres(program, log)).rejects.toThrow(`is set to ${program}`);
  await expect(temporalIn(scratchDir(), { program })).rejects.toThrow(`is set to ${program}`);
});
