import { accessSync, constants, existsSync, statfsSync } from 'node:fs';
import { dirname } from 'node:path';
import { Connection } from '@temporalio/client';
import { checkDisk, failedCheck, passed, type Check } from '../../core/health';
import { serverVersion } from '../../db/pool';
import { listen } from '../../gateway/listen';
import { requireGit } from '../../git/process';
import { messageOf } from '../../runtime/files';
import { createLog, type Logger } from '../../runtime/log';
import { loadSettings, type Settings } from '../../runtime/settings';
import { connectionOptions, loadTemporalSettings, type TemporalSettings } from '../../runtime/settings/temporal';
import { findPostgres } from '../embedded/find-postgres';
import { findTemporal } from '../embedded/temporal';

const TIMEOUT_MS = 5000;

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
    attempt('postgres', () => tryPostgres(settings, log)),
    attempt('temporal', () => tryTemporal(settings, temporal, log)),
  ]);
  return [git, passed('settings', 'valid'), ...rest, checkDisk(bavail * bsize, settings.limits.freeDiskBytes)];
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

async function tryPostgres({ database, programs, data }: Settings, log: Logger): Promise<string> {
  if (database.url) return `version ${await serverVersion(database.url, TIMEOUT_MS)} answers`;
  return `embedded, from ${await findPostgres(programs.postgres, log, data)}`;
}

async function tryTemporal({ programs }: Settings, temporal: TemporalSettings, log: Logger): Promise<string> {
  const { address, namespace } = temporal;
  if (!address) return `embedded, from ${await findTemporal(programs.temporal, log)}`;
  // The default interceptor would retry until the deadline, and hide the cause.
  const connection = Connection.lazy({ ...connectionOptions(temporal), interceptors: [] });
  try {
    await connection.withDeadline(Date.now() + TIMEOUT_MS, () =>
      connection.workflowService.describeNamespace({ namespace }),
    );
    return `${address} has the namespace ${namespace}`;
  } finally {
    await connection.close();
  }
}
