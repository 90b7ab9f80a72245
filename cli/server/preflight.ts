import { accessSync, constants, existsSync, statfsSync } from 'node:fs';
import { dirname } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { checkDisk, failedCheck, passed, type Check } from '../../core/health';
import { Database } from '../../db/database';
import { warningsAbout } from '../../db/fitness';
import { checkDatabase } from '../../db/migrate';
import { listen } from '../../gateway/listen';
import { requireGit } from '../../git/process';
import { messageOf } from '../../runtime/files';
import { createLog, type Logger } from '../../runtime/log';
import { loadSettings, type Settings } from '../../runtime/settings';
import { connectionOptions, loadTemporalSettings, type TemporalSettings } from '../../runtime/settings/temporal';
import { Workflows } from '../../runtime/workflows';
import { checkNamespace } from '../../worker/namespace';
import { findPgDump } from '../backup/dump';
import { findPostgres } from '../embedded/find-postgres';
import { findTemporal } from '../embedded/temporal';

/** Tries what a start would need, and starts nothing. Like a start, it installs an embedded service that is missing. */
export async function checkStart({ config, data }: { config?: string; data?: string }): Promise<Check[]> {
  const git = await attempt('git', requireGit);
  let settings: Settings, temporal: TemporalSettings;
  try {
    settings = loadSettings({ data }, config);
    temporal = loadTemporalSettings(settings.temporalConfig);
  } catch (error) {
    return [git, failedCheck('settings', messageOf(error))];
  }
  const log = createLog(settings.logLevel);
  const place = nearestExisting(settings.data);
  const { bavail, bsize } = statfsSync(place);
  const rest = await Promise.all([
    attempt('data', () => {
      accessSync(`${place}/.`, constants.W_OK);
      return `${settings.data} can be ${place === settings.data ? 'written' : 'made'}`;
    }),
    attempt('port', () => tryPort(settings)),
    checkPostgres(settings, log),
    attempt('temporal', () => tryTemporal(settings, temporal, log)),
  ]);
  return [git, passed('settings', 'valid'), ...rest.flat(), checkDisk(bavail * bsize, settings.limits.freeDiskBytes)];
}

async function attempt(name: string, work: () => Promise<string> | string): Promise<Check> {
  try {
    return passed(name, await work());
  } catch (error) {
    return failedCheck(name, messageOf(error) || 'connection refused');
  }
}

function nearestExisting(path: string): string {
  return existsSync(path) ? path : nearestExisting(dirname(path));
}

async function tryPort(settings: Settings): Promise<string> {
  const listener = await listen(settings);
  await listener.close(0);
  return `${listener.url} is free`;
}

async function checkPostgres({ database: settings, programs, data }: Settings, log: Logger): Promise<Check[]> {
  const { url } = settings;
  let major: number | undefined;
  const postgres = await attempt('postgres', async () => {
    if (!url) return `embedded, from ${await findPostgres(programs.postgres, log, data)}`;
    const database = new Database(url, settings, log);
    const facts = await checkDatabase(database).finally(() => database.close());
    major = facts.major;
    return [`version ${facts.version} answers`, ...warningsAbout(facts)].join('; ');
  });
  if (major === undefined) return [postgres];
  const found = findPgDump(programs.postgres, major, log);
  return [postgres, await attempt('backup', async () => `pg_dump from ${(await found).binDir}`)];
}

async function tryTemporal({ programs }: Settings, temporal: TemporalSettings, log: Logger): Promise<string> {
  const { address, namespace } = temporal;
  if (!address) return `embedded, from ${await findTemporal(programs.temporal, log)}`;
  // The default interceptor would retry until the deadline, and hide the cause.
  const connection = Connection.lazy({ ...connectionOptions(temporal), interceptors: [] });
  try {
    await checkNamespace(new Workflows(new Client({ connection, namespace }), temporal, false));
    return `${address} has the namespace ${namespace}`;
  } finally {
    await connection.close();
  }
}
