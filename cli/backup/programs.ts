import { mkdtemp, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { rootCertificates, type ConnectionOptions } from 'node:tls';
import { Client } from 'pg';
import { UserError } from '../../core/user-error';
import { parametersOf } from '../../db/connection';
import type { Database } from '../../db/database';
import type { Logger } from '../../runtime/log';
import { cachedBinDir, cacheDir, installFromCondaForge } from '../embedded/conda';
import { machineBinDirs } from '../embedded/find-postgres';
import { findOnPath, isExecutable, run } from '../embedded/programs';

const PROGRAMS = ['pg_dump', 'pg_restore', 'psql'];

/** One installation of PostgreSQL's client programs. */
export interface ClientPrograms {
  binDir: string;
  major: number;
}

export interface Need {
  /** Ends the sentence "This needs pg_dump, pg_restore and psql ...". */
  what: string;
  isMetBy(programs: ClientPrograms): Promise<boolean> | boolean;
  /** The package to install from conda-forge if nothing on the machine will do. */
  spec: string;
}

/** Gives the oldest that will do, since more machines can read what it writes. `chosen` is `programs.postgres`. */
export async function findClientPrograms(chosen: string | undefined, need: Need, log: Logger): Promise<ClientPrograms> {
  const among = async (binDirs: string[]): Promise<ClientPrograms | undefined> => {
    const found = (await Promise.all([...new Set(binDirs)].map(programsIn))).flat();
    for (const programs of found.sort((a, b) => a.major - b.major)) if (await need.isMetBy(programs)) return programs;
    return undefined;
  };
  const needs = `This needs ${PROGRAMS.join(', ')} ${need.what}`;
  if (chosen !== undefined) {
    const programs = await among([resolve(chosen)]);
    if (programs) return programs;
    throw new UserError(`${needs}, and ${chosen} (the setting programs.postgres) does not hold them.`);
  }
  const installed = (await readdir(cacheDir()).catch(() => [])).filter((name) => /^postgresql(-\d+)?$/.test(name));
  const programs =
    (await among([...machineBinDirs(), ...findOnPath('pg_dump').map(dirname), ...installed.map(cachedBinDir)])) ??
    ((await installFromCondaForge(need.spec, log)) && (await among([cachedBinDir(need.spec)])));
  if (programs) return programs;
  throw new UserError(`${needs}. Install them, and name their directory in the setting programs.postgres.`);
}

async function programsIn(binDir: string): Promise<ClientPrograms[]> {
  if (!PROGRAMS.every((name) => isExecutable(join(binDir, name)))) return [];
  const version = await run(join(binDir, 'pg_dump'), ['--version']).catch(() => undefined);
  const major = version?.stdout.match(/\(PostgreSQL\) (\d+)/)?.[1];
  return major ? [{ binDir, major: Number(major) }] : [];
}

/**
 * Lends the environment in which libpq connects just as we do. The URL itself will not serve: libpq refuses some of
 * `pg`'s parameters and reads others differently, and every user of a machine can read a command line.
 */
export async function withLibpqEnvironment<T>(
  { config, silenceMs }: Database,
  work: (env: NodeJS.ProcessEnv) => Promise<T>,
): Promise<T> {
  const { host, port, user, password, database, ssl } = new Client(config);
  const given = parametersOf(config.connectionString ?? '');
  const tls = ssl === true ? {} : (ssl as ConnectionOptions | false);
  const mode = sslModeOf(tls);
  const scratch = await mkdtemp(join(tmpdir(), 'trunkline-tls-'));
  try {
    // In the modes that check nothing this file is absent, which keeps libpq from using ~/.postgresql/root.crt.
    const authorities = join(scratch, 'authorities.pem');
    if (tls && mode !== 'require') await writeFile(authorities, (tls.ca as string) ?? (await nodeAuthorities()));
    const inherited = Object.entries(process.env).filter(([name]) => !/^PG(?!PASSFILE$)/.test(name));
    return await work({
      ...Object.fromEntries(inherited),
      PGHOST: host,
      PGPORT: String(port),
      PGUSER: user,
      PGPASSWORD: password ?? undefined,
      PGDATABASE: database,
      PGOPTIONS: given.get('options') ?? process.env.PGOPTIONS,
      PGCONNECT_TIMEOUT: String(Math.ceil(silenceMs / 1000)),
      PGSSLMODE: mode,
      PGSSLROOTCERT: authorities,
      PGSSLCERT: given.get('sslcert') ?? undefined,
      PGSSLKEY: given.get('sslkey') ?? undefined,
    });
  } finally {
    await rm(scratch, { recursive: true });
  }
}

function sslModeOf(tls: ConnectionOptions | false): string {
  if (!tls) return 'disable';
  if (tls.rejectUnauthorized === false) return 'require';
  return tls.checkServerIdentity ? 'verify-ca' : 'verify-full';
}

async function nodeAuthorities(): Promise<string> {
  const extra = await readFile(process.env.NODE_EXTRA_CA_CERTS ?? '', 'utf8').catch(() => '');
  return [...rootCertificates, extra].join('\n');
}
