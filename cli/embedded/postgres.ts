import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { chown, lstat, mkdir, mkdtemp, readdir, readFile, realpath, rename, rm, rmdir, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { Client } from 'pg';
import { UserError } from '../../core/user-error';
import { syncToDisk } from '../../runtime/files';
import { makeDataDir } from '../data-dir';
import { findPostgres } from './find-postgres';
import { chooseAccount, type Account } from './postgres-account';
import { endProcesses, listProcesses } from './processes';
import { complaint, run } from './programs';
import { supervise, type EmbeddedOptions, type Service } from './supervise';

const DATABASE = 'trunkline';
export const SUPERUSER = 'trunkline';
const DRAFT_PREFIX = 'postgres.draft-';
/** With no TCP, the port only names the socket. */
const PORT = 5432;
const SOCKET_NAME = `.s.PGSQL.${PORT}`;
/** macOS's limit; Linux allows 107. */
const MAX_SOCKET_PATH_BYTES = 103;
const SETTINGS = [
  'listen_addresses=',
  `port=${PORT}`,
  'unix_socket_permissions=0700',
  'max_connections=200',
  // Half the default. What is in use fits, and the kernel caches the rest without holding on to it.
  'shared_buffers=64MB',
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
      // This fails if a killed postmaster left its socket behind. The next start then uses the directory again.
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

/** PostgreSQL would honour a lock file whose pid is a zombie's or was reused. A live server's lock file is kept. */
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
  // A lost connection also rejects the query in hand; with no listener, the event would end this process.
  client.on('error', () => undefined);
  try {
    await client.connect();
    const { rowCount } = await client.query('SELECT FROM pg_database WHERE datname = $1', [DATABASE]);
    if (rowCount === 0) await client.query(`CREATE DATABASE ${DATABASE}`);
  } finally {
    await client.end();
  }
}

/** The cluster's own directory, unless its path is too long or would be read as a list. */
function socketDirFor(clusterDir: string, clusterName: string): string {
  const fits = Buffer.byteLength(join(clusterDir, SOCKET_NAME)) <= MAX_SOCKET_PATH_BYTES;
  return fits && !clusterDir.includes(',') ? clusterDir : join('/tmp', clusterName);
}

/** Anyone can make a name in /tmp, so a directory that is already there must prove to be ours and private. */
async function ensurePrivateDir(directory: string, { owner }: Account): Promise<void> {
  await mkdir(directory, { recursive: true, mode: 0o700 });
  const found = await lstat(directory);
  const ours = found.uid === process.getuid?.() || found.uid === owner?.uid;
  if (!found.isDirectory() || !ours || (found.mode & 0o077) !== 0) {
    throw new UserError(`${directory} is for PostgreSQL's socket, but is not private to this user. Remove it.`);
  }
  if (owner) await chown(directory, owner.uid, owner.gid);
}

/** Makes the cluster if there is none, and sees that the account owns it. */
export async function ensureCluster(clusterDir: string, account: Account): Promise<void> {
  if (!existsSync(join(clusterDir, 'PG_VERSION'))) await createCluster(clusterDir, account);
  const { owner } = account;
  if (owner && (await stat(clusterDir)).uid !== owner.uid) {
    await run('chown', ['-R', `${owner.uid}:${owner.gid}`, clusterDir]);
  }
}

/** Builds the cluster under another name, so that an interrupted initdb is never taken for a cluster. */
async function createCluster(clusterDir: string, account: Account): Promise<void> {
  const dataDir = dirname(clusterDir);
  for (const name of (await readdir(dataDir)).filter((entry) => entry.startsWith(DRAFT_PREFIX))) {
    await rm(join(dataDir, name), { recursive: true, force: true, maxRetries: 5 });
  }
  const draft = await mkdtemp(join(dataDir, DRAFT_PREFIX));
  if (account.owner) await chown(draft, account.owner.uid, account.owner.gid);

  // Trust is safe: the only way in is a socket in a directory that no other user can enter.
  const flags = [
    `--username=${SUPERUSER}`,
    '--encoding=UTF8',
    '--locale=C',
    '--auth-local=trust',
    '--auth-host=reject',
  ];
  const { file, args, ...options } = account.command('initdb', [`--pgdata=${draft}`, ...flags]);
  try {
    await run(file, args, { ...options, cwd: '/' });
    await rename(draft, clusterDir);
  } catch (error) {
    await rm(draft, { recursive: true, force: true });
    throw new UserError(`Could not create a PostgreSQL cluster in ${clusterDir}:\n${complaint(error)}`);
  }
  await syncToDisk(dataDir);
}
