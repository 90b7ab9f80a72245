import { existsSync, readdirSync, readFileSync, realpathSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import type { Logger } from 'pino';
import { UserError } from '../../core/user-error';
import { OLDEST_MAJOR } from '../../db/fitness';
import { cachedBinDir, installFromCondaForge } from './conda';
import { findOnPath, isExecutable, run } from './programs';

const PROGRAMS = ['postgres', 'initdb', 'pg_dump'];

/** Where Debian, Red Hat and Homebrew keep each version, off the PATH. */
const VERSIONED_HOMES: [parent: string, name: RegExp][] = [
  ['/usr/lib/postgresql', /^\d+$/],
  ['/usr', /^pgsql-\d+$/],
  ['/opt/homebrew/opt', /^postgresql(@\d+)?$/],
  ['/usr/local/opt', /^postgresql(@\d+)?$/],
];

/** Returns the bin directory. Given a data directory that holds a cluster, only that cluster's major version will do. */
export async function findPostgres(program: string | undefined, log: Logger, dataDir?: string): Promise<string> {
  const needed = dataDir === undefined ? undefined : clusterMajor(dataDir);
  const wanted = needed ? `PostgreSQL ${needed} (which made ${dataDir})` : `PostgreSQL ${OLDEST_MAJOR} or later`;
  const suits = (major: number): boolean => (needed ? major === needed : major >= OLDEST_MAJOR);

  if (program !== undefined) {
    const major = await majorOf(resolve(program));
    if (major !== undefined && suits(major)) return resolve(program);
    const problem = major ? `holds version ${major}` : `lacks a working ${PROGRAMS.join(', ')}`;
    throw new UserError(`PostgreSQL's bin directory is set to ${program}, which ${problem}. It must hold ${wanted}.`);
  }

  const spec = needed ? `postgresql=${needed}` : 'postgresql';
  for (const binDir of new Set([...machineBinDirs(), cachedBinDir('postgresql'), cachedBinDir(spec)])) {
    const major = await majorOf(binDir);
    if (major !== undefined && suits(major)) return binDir;
  }
  if (await installFromCondaForge(spec, log)) return cachedBinDir(spec);
  throw new UserError(
    `${wanted} was not found. Install it with \`apt install postgresql${needed ? `-${needed}` : ''}\` or ` +
      `\`brew install postgresql@${needed ?? 17}\`, or set DATABASE_URL to a running server.`,
  );
}

function clusterMajor(dataDir: string): number | undefined {
  const file = join(dataDir, 'postgres', 'PG_VERSION');
  return existsSync(file) ? Number.parseInt(readFileSync(file, 'utf8')) : undefined;
}

export function machineBinDirs(): string[] {
  // The PATH often holds links to only a few of the programs; the rest are beside their targets.
  const onPath = findOnPath('postgres').map((file) => dirname(realpathSync(file)));
  const versioned = VERSIONED_HOMES.filter(([parent]) => existsSync(parent)).flatMap(([parent, pattern]) =>
    readdirSync(parent)
      .filter((name) => pattern.test(name))
      .sort((a, b) => b.localeCompare(a, 'en', { numeric: true }))
      .map((name) => join(parent, name, 'bin')),
  );
  return [...onPath, ...versioned];
}

/** Undefined unless the directory holds a whole installation that runs. */
async function majorOf(binDir: string): Promise<number | undefined> {
  if (!PROGRAMS.every((name) => isExecutable(join(binDir, name)))) return undefined;
  const result = await run(join(binDir, 'postgres'), ['--version']).catch(() => undefined);
  const major = result?.stdout.match(/\(PostgreSQL\) (\d+)/)?.[1];
  return major === undefined ? undefined : Number(major);
}
