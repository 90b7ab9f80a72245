import type { Pool } from 'pg';
import { explained } from '../../db/connection';
import { Database } from '../../db/database';
import { inspect, type DatabaseFacts } from '../../db/fitness';
import { createLog } from '../../runtime/log';
import type { Settings } from '../../runtime/settings';
import { embeddedPostgresUrl, startPostgres } from '../embedded/postgres';

/** The database that is backed up, or restored into. */
export interface OpenDatabase {
  database: Database;
  pool: Pool;
  facts: DatabaseFacts;
  settings: Settings;
}

/** Lends the server's database. A caller that has the data directory's lock gets the embedded one started for it. */
export async function withDatabase<T>(
  settings: Settings,
  hasLock: boolean,
  work: (db: OpenDatabase) => Promise<T>,
): Promise<T> {
  const { data: dataDir, programs } = settings;
  const { url } = settings.database;
  const log = createLog('warn');
  const database = new Database(url ?? (await embeddedPostgresUrl(dataDir)), settings.database, log);
  const started = hasLock && !url ? await startPostgres({ dataDir, log, program: programs.postgres }) : undefined;
  try {
    return await work({ database, facts: await inspect(database), pool: database.pool(2), settings });
  } catch (error) {
    throw explained(error);
  } finally {
    await database.close();
    await started?.stop();
  }
}
