import { UserError } from '../../core/user-error';
import type { Logger } from '../../runtime/log';
import type { Settings } from '../../runtime/settings';
import type { TemporalSettings } from '../../runtime/settings/temporal';
import { SEARCH_ATTRIBUTES } from '../../runtime/workflows';
import { startPostgres } from '../embedded/postgres';
import { startTemporal } from '../embedded/temporal';
import type { Lifetime } from './lifetime';

export interface Services {
  databaseUrl: string;
  temporal: TemporalSettings;
  /** Known only for the embedded Temporal. */
  uiUrl?: string;
}

/** For a process that shares its services with others. */
export function outsideServices({ database }: Settings, temporal: TemporalSettings): Services {
  if (!database.url || !temporal.address) {
    const missing = [!database.url && 'DATABASE_URL', !temporal.address && 'TEMPORAL_ADDRESS'].filter(Boolean);
    throw new UserError(`Set ${missing.join(' and ')}. Only \`trunkline serve\` starts services of its own.`);
  }
  return { databaseUrl: database.url, temporal };
}

/** Starts, under the data directory, whichever of PostgreSQL and Temporal has no address. */
export async function ownServices(
  settings: Settings,
  temporal: TemporalSettings,
  lifetime: Lifetime,
  log: Logger,
): Promise<Services> {
  const { data: dataDir, programs, database } = settings;
  const searchAttributes = Object.fromEntries(
    Object.values(SEARCH_ATTRIBUTES).map(({ name }) => [name, 'Keyword' as const]),
  );
  const options = { ...temporal.embedded, namespace: temporal.namespace, searchAttributes, program: programs.temporal };
  const starting = [
    database.url
      ? Promise.resolve({ url: database.url })
      : lifetime.own(startPostgres({ dataDir, log, program: programs.postgres })),
    temporal.address
      ? Promise.resolve({ address: temporal.address, uiUrl: undefined })
      : lifetime.own(startTemporal({ dataDir, log, ...options })),
  ] as const;
  // If one fails, the other must still come up far enough to be stopped.
  await Promise.allSettled(starting);
  const [{ url }, { address, uiUrl }] = await Promise.all(starting);
  return { databaseUrl: url, temporal: { ...temporal, address }, uiUrl };
}
