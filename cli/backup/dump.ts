import { spawn, type ChildProcessWithoutNullStreams } from 'node:child_process';
import { once } from 'node:events';
import { devNull } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { escapeIdentifier } from 'pg';
import { UserError } from '../../core/user-error';
import { withConnection } from '../../db/pool';
import type { Logger } from '../../runtime/log';
import { complaint, run } from '../embedded/programs';
import type { OpenDatabase } from './database';
import { findClientPrograms, withLibpqEnvironment, type ClientPrograms } from './programs';

/** What belongs to one cluster, or only an owner may restore. */
const LEFT_OUT = ['owner', 'privileges', 'comments', 'tablespaces', 'security-labels', 'publications', 'subscriptions'];
const PORTABLE = LEFT_OUT.map((part) => `--no-${part}`);
/** A script's settings are all within its first bytes, and its data all after them. */
const PREAMBLE_BYTES = 2048;

export function findPgDump(chosen: string | undefined, serverMajor: number, log: Logger): Promise<ClientPrograms> {
  const what = `of version ${serverMajor} or later, as the server is`;
  const isMetBy = ({ major }: ClientPrograms): boolean => major >= serverMajor;
  return findClientPrograms(chosen, { what, isMetBy, spec: `postgresql=${serverMajor}` }, log);
}

/** Dumps all that is in our schema, and none of the extensions and schemas that a provider has put beside it. */
export async function dumpDatabase(db: OpenDatabase, file: string, signal: AbortSignal): Promise<void> {
  const { database, facts, settings } = db;
  const { binDir } = await findPgDump(settings.programs.postgres, facts.major, database.log);
  const schemas = [facts.schema, facts.migrationsSchema].map((name) => `--schema=${escapeIdentifier(name ?? '')}`);
  const args = ['--no-password', '--format=custom', '--compress=1', ...PORTABLE, ...schemas, `--file=${file}`];
  try {
    await withLibpqEnvironment(database, (env) => run(join(binDir, 'pg_dump'), args, { env, signal }));
    // Reading it to its end shows that it is whole.
    await run(join(binDir, 'pg_restore'), [`--file=${devNull}`, file], { signal });
  } catch (error) {
    signal.throwIfAborted();
    throw new UserError(`The database could not be dumped:\n${complaint(error)}`);
  }
}

/** Loads a dump in one transaction, whichever versions of PostgreSQL and of pg_dump it came from. */
export async function loadDatabase(db: OpenDatabase, file: string): Promise<void> {
  const { database, pool, facts, settings } = db;
  let contents = '';
  const isMetBy = async ({ binDir, major }: ClientPrograms): Promise<boolean> => {
    if (major < facts.major) return false;
    contents = (await run(join(binDir, 'pg_restore'), ['--list', file]).catch(() => undefined))?.stdout ?? '';
    return contents !== '';
  };
  const need = { what: 'no older than the server, or the pg_dump that made the backup', isMetBy, spec: 'postgresql' };
  const { binDir } = await findClientPrograms(settings.programs.postgres, need, database.log);
  const schemaOf = (table: string): string =>
    new RegExp(`^[\\d; ]+ TABLE (?!DATA )(.+) ${table} `, 'm').exec(contents)?.[1] ?? 'public';
  await requireSchema(db, schemaOf('installation'));
  const schemas = ['installation', 'migrations'].map((table) => `--schema=${schemaOf(table)}`);

  // psql would wait for ever on a server that has gone silent. This connection of ours notices that.
  await withConnection(pool, async (witness) => {
    const lost = new AbortController();
    witness.once('error', (error) => lost.abort(error));
    const { signal } = lost;
    await withLibpqEnvironment(database, async (env) => {
      // The script has its own BEGIN and COMMIT, so one that is cut short commits nothing.
      const scriptArgs = ['--single-transaction', ...PORTABLE, ...schemas, '--file=-', file];
      const script = spawn(join(binDir, 'pg_restore'), scriptArgs, { signal });
      const psqlArgs = ['--no-password', '--no-psqlrc', '--set=ON_ERROR_STOP=1', `--output=${devNull}`, '--quiet'];
      const psql = spawn(join(binDir, 'psql'), psqlArgs, { env, signal });
      // If either stops early, its own complaint says why.
      pipeline(script.stdout, forAnyVersion, psql.stdin).catch(() => script.kill());
      const complaints = (await Promise.all([psql, script].map(complaintOf))).join('').trim();
      signal.throwIfAborted();
      if (complaints) throw new UserError(`The database could not be loaded, and is still empty:\n${complaints}`);
    });
    await witness.query('ANALYZE');
  });
}

/** A dump names its tables' schema, so a server finds them only if its search path begins with the same one. */
async function requireSchema({ pool, facts, settings }: OpenDatabase, schema: string): Promise<void> {
  if (facts.schema === schema) return;
  const name = escapeIdentifier(schema);
  const remedy =
    `CREATE SCHEMA IF NOT EXISTS ${name}; GRANT USAGE, CREATE ON SCHEMA ${name} TO ${facts.role}; ` +
    `ALTER ROLE ${facts.role} IN DATABASE ${facts.name} SET search_path = ${name}`;
  if (settings.database.url) {
    throw new UserError(
      `The backup's tables belong in the schema ${schema}, which is not first on the search path of ${facts.role}. ` +
        `As an administrator, run in that database: ${remedy}`,
    );
  }
  await pool.query(remedy);
}

/** From version 17, pg_restore begins with a setting that older servers refuse. */
async function* forAnyVersion(script: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const ifKnown = "SELECT set_config(name, '0', false) FROM pg_settings WHERE name = 'transaction_timeout';";
  let preamble: Buffer | undefined = Buffer.alloc(0);
  for await (const chunk of script) {
    if (!preamble) yield chunk;
    else if ((preamble = Buffer.concat([preamble, chunk])).length >= PREAMBLE_BYTES) {
      const start = preamble.toString('latin1', 0, PREAMBLE_BYTES).replace('SET transaction_timeout = 0;', ifKnown);
      yield Buffer.concat([Buffer.from(start, 'latin1'), preamble.subarray(PREAMBLE_BYTES)]);
      preamble = undefined;
    }
  }
  if (preamble) yield preamble;
}

/** Empty if the program succeeded. */
async function complaintOf(child: ChildProcessWithoutNullStreams): Promise<string> {
  const [stderr] = await Promise.all([text(child.stderr), once(child, 'close').catch(() => undefined)]);
  return child.exitCode === 0 ? '' : stderr || `${child.spawnfile} was stopped\n`;
}
