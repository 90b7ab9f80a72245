import { join } from 'node:path';
import { Client, type Pool } from 'pg';
import { UserError } from '../../core/user-error';
import { connectionConfig, openPool } from '../../db/pool';
import { messageOf } from '../../runtime/files';
import { createLog } from '../../runtime/log';
import type { Settings } from '../../runtime/settings';
import { findPostgres } from '../embedded/find-postgres';
import { embeddedPostgresUrl, startPostgres } from '../embedded/postgres';
import { complaint, run } from '../embedded/programs';

export interface Database {
  pool: Pool;
  /** Runs one of PostgreSQL's own programs on it. */
  tool(program: 'pg_dump' | 'pg_restore', args: string[], signal?: AbortSignal): Promise<void>;
}

/** Lends the server's database. A caller that has the data directory's lock gets the embedded one started for it. */
export async function withDatabase<T>(
  settings: Settings,
  hasLock: boolean,
  work: (database: Database) => Promise<T>,
): Promise<T> {
  const { data: dataDir, programs, database } = settings;
  const log = createLog('warn');
  const started =
    hasLock && !database.url ? await startPostgres({ dataDir, log, program: programs.postgres }) : undefined;
  const url = database.url ?? (await embeddedPostgresUrl(dataDir));
  const pool = openPool(connectionConfig(url, settings), 2, log);
  const tool: Database['tool'] = async (program, args, signal) => {
    const binDir = await findPostgres(programs.postgres, log, database.url ? undefined : dataDir);
    const { address, password } = splitPassword(url);
    const env = { ...process.env, PGPASSWORD: password };
    await run(join(binDir, program), ['--no-password', `--dbname=${address}`, ...args], { env, signal }).catch(
      (error: unknown) => {
        throw new UserError(`${program} failed (the setting programs.postgres chooses it):\n${complaint(error)}`);
      },
    );
  };
  try {
    await pool.query('SELECT').catch((error: unknown) => {
      throw new UserError(`Cannot reach PostgreSQL: ${messageOf(error) || 'connection refused'}`);
    });
    return await work({ pool, tool });
  } finally {
    await pool.end();
    await started?.stop();
  }
}

/** Every user of a machine can read a command line, so the password has to travel apart from the address. */
export function splitPassword(url: string): { address: string; password: string | undefined } {
  const [, base = '', query = ''] = /^([^?]*)\??(.*)$/s.exec(url) ?? [];
  const parameters = query.split('&').filter((pair) => pair !== '' && !pair.startsWith('password='));
  const address =
    base.replace(/^(\w+:\/\/[^:/]*):[^/]*@/, '$1@') + (parameters.length > 0 ? `?${parameters.join('&')}` : '');
  return { address, password: new Client({ connectionString: url }).password ?? undefined };
}
