import { createHash } from 'node:crypto';
import { readFile, realpath, rm, rmdir } from 'node:fs/promises';
import { join } from 'node:path';
import { Client } from 'pg';
import { findPostgres } from './find-postgres';
import { type EmbeddedOptions, makeDataDir } from './options';
import { chooseAccount } from './postgres-account';
import { ensureCluster, SUPERUSER } from './postgres-cluster';
import { ensurePrivateDir, PORT, SOCKET_NAME, socketDirFor } from './postgres-socket';
import { endProcesses, listProcesses } from './processes';
import { type Service, supervise } from './supervise';

const DATABASE = 'trunkline';
const SETTINGS = [
  'listen_addresses=',
  `port=${PORT}`,
  'unix_socket_permissions=0700',
  'max_connections=200',
  'jit=off',
];

export interface EmbeddedPostgres {
  url: string;
  binDir: string;
  stop(): Promise<void>;
}

export async function startPostgres(options: EmbeddedOptions): Promise<EmbeddedPostgres> {
  const dataDir = await makeDataDir(options.dataDir);
  const { clusterDir, clusterName, socketDir } = placesUnder(dataDir);
  const binDir = await findPostgres(options.program, options.log, dataDir);
  const account = await chooseAccount(dataDir, binDir);
  await ensureCluster(clusterDir, account);

  const socketIsOutside = socketDir !== clusterDir;
  const settings = [`cluster_name=${clusterName}`, `unix_socket_directories=${socketDir}`, ...SETTINGS];
  const isOurs = (command: string): boolean =>
    command.startsWith(`postgres: ${clusterName}: `) ||
    command.includes(`postgres -D ${clusterDir} -c cluster_name=${clusterName} `);

  const service: Service = {
    title: 'PostgreSQL',
    name: 'postgres',
    command: account.command('postgres', ['-D', clusterDir, ...settings.flatMap((setting) => ['-c', setting])]),
    // A "fast" shutdown: SIGTERM would wait for every client to leave.
    stopSignal: 'SIGINT',
    // Recovery after a crash may have a gigabyte of log to replay.
    startTimeoutMs: 300_000,
    stopTimeoutMs: 30_000,
    clearLeftovers: async () => {
      await endProcesses(isOurs, 'SIGQUIT');
      await removeStaleLocks(clusterDir, socketDir);
    },
    prepare: () => (socketIsOutside ? ensurePrivateDir(socketDir, account) : Promise.resolve()),
    probe: () => ensureDatabase(socketDir),
  };
  const supervisor = await supervise(service, dataDir, options.log);
  return {
    url: urlOf(socketDir, DATABASE),
    binDir,
    stop: async () => {
      await supervisor.stop();
      // One that a killed postmaster left its socket in is used again by the next start.
      if (socketIsOutside) await rmdir(socketDir).catch(() => undefined);
    },
  };
}

/** Where the PostgreSQL of a data directory listens while its server runs. It starts nothing. */
export async function embeddedPostgresUrl(dataDir: string): Promise<string> {
  return urlOf(placesUnder(await realpath(dataDir)).socketDir, DATABASE);
}

function placesUnder(realDataDir: string): { clusterDir: string; clusterName: string; socketDir: string } {
  const clusterDir = join(realDataDir, 'postgres');
  // Every backend shows the cluster's name in its title, which tells whose it is after its postmaster has died.
  const clusterName = `trunkline-${createHash('sha256').update(clusterDir).digest('hex').slice(0, 16)}`;
  const socketDir = socketDirFor(clusterDir, clusterName);
  return { clusterDir, clusterName, socketDir };
}

/** Both `pg` and libpq read this form. It leaves nothing for PGPORT or PGSSLMODE to decide. */
function urlOf(socketDir: string, database: string): string {
  return `postgresql://${SUPERUSER}@localhost:${PORT}/${database}?host=${encodeURIComponent(socketDir)}&sslmode=disable`;
}

/** PostgreSQL honours a lock whose pid is a zombie's or has been reused. That of a server started by hand stays. */
async function removeStaleLocks(clusterDir: string, socketDir: string): Promise<void> {
  const lockFile = join(clusterDir, 'postmaster.pid');
  const holder = Number.parseInt(await readFile(lockFile, 'utf8').catch(() => ''));
  const isServer = /^(.*\/)?(postgres|postmaster)( |$)/;
  if ((await listProcesses()).some(({ pid, command }) => pid === holder && isServer.test(command))) return;
  await rm(lockFile, { force: true });
  await rm(join(socketDir, `${SOCKET_NAME}.lock`), { force: true });
}

async function ensureDatabase(socketDir: string): Promise<void> {
  const client = new Client({ connectionString: urlOf(socketDir, 'postgres'), connectionTimeoutMillis: 5_000 });
  // A lost connection also rejects the query in hand; unheard, the event would end this process.
  client.on('error', () => undefined);
  try {
    await client.connect();
    const { rowCount } = await client.query('SELECT FROM pg_database WHERE datname = $1', [DATABASE]);
    if (rowCount === 0) await client.query(`CREATE DATABASE ${DATABASE}`);
  } finally {
    await client.end();
  }
}
