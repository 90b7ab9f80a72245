import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, copyFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { join } from 'node:path';
import { Client } from 'pg';
import type { Command } from '../../cli/embedded/child';
import { findPostgres } from '../../cli/embedded/find-postgres';
import { chooseAccount } from '../../cli/embedded/postgres-account';
import { ensureCluster, SUPERUSER } from '../../cli/embedded/postgres';
import { supervise } from '../../cli/embedded/supervise';
import { createLog } from '../../runtime/log';
import { scratch } from '../support';
import { debianProgram } from '../support/debian';

const log = createLog('warn');
/** Every role's password. A URL and a shell would both trip on it. */
export const PASSWORD = `p@ss w/rd%?#&$'`;

export async function query(url: string, ...statements: string[]) {
  const client = new Client(url);
  await client.connect();
  try {
    let rows;
    for (const statement of statements) ({ rows } = await client.query(statement));
    return rows;
  } finally {
    await client.end();
  }
}

/** The programs of one major version, from the machine or else from conda-forge. */
export function postgresPrograms(major: number) {
  const dataDir = scratch('version');
  mkdirSync(join(dataDir, 'postgres'));
  writeFileSync(join(dataDir, 'postgres/PG_VERSION'), `${major}\n`);
  return findPostgres(undefined, log, dataDir);
}

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

/** Runs a server that speaks PostgreSQL's protocol on loopback, as the embedded services are run. */
async function serve(name: string, home: string, port: number, command: Command, parameters: string) {
  const url = (database: string, role = 'app', query = parameters) =>
    `postgres://${role}:${encodeURIComponent(PASSWORD)}@127.0.0.1:${port}/${database}?${query}`;
  const nothing = async () => {};
  const limits = { stopSignal: 'SIGQUIT' as const, startTimeoutMs: 60_000, stopTimeoutMs: 10_000 };
  const probe = () => query(url('postgres', SUPERUSER), 'SELECT');
  const service = { title: name, name, command, ...limits, clearLeftovers: nothing, prepare: nothing, probe };
  return { port, url, ...(await supervise(service, home, log)) };
}

/** A PostgreSQL as a provider gives it: only TLS and passwords, and a role `app` that owns nothing. */
export async function startManagedPostgres(major: number, file: (name: string) => string) {
  const home = scratch('managed');
  const cluster = join(home, 'postgres');
  const account = await chooseAccount(home, await postgresPrograms(major));
  await ensureCluster(cluster, account);
  copyFileSync(file('server.pem'), join(cluster, 'server.crt'));
  copyFileSync(file('server.key'), join(cluster, 'server.key'));
  if (account.owner) chownSync(join(cluster, 'server.key'), account.owner.uid, account.owner.gid);
  writeFileSync(join(cluster, 'pg_hba.conf'), 'hostssl all all 127.0.0.1/32 scram-sha-256\n');
  const password = `PASSWORD $p$${PASSWORD}$p$`;
  const single = account.command('postgres', ['--single', '-D', cluster, 'postgres']);
  const input = `ALTER ROLE ${SUPERUSER} ${password}\nCREATE ROLE app LOGIN ${password}\n`;
  execFileSync(single.file, single.args, { ...single, input, cwd: '/', stdio: 'pipe' });

  const port = await freePort();
  const settings = [`port=${port}`, 'listen_addresses=127.0.0.1', 'unix_socket_directories=', 'ssl=on'];
  const command = account.command('postgres', ['-D', cluster, ...settings.flatMap((setting) => ['-c', setting])]);
  const server = await serve('postgres', home, port, command, 'sslmode=no-verify');
  return { ...server, admin: (database, ...statements) => query(server.url(database, SUPERUSER), ...statements) };
}

export async function startPgBouncer(postgresPort: number, ...settings: string[]) {
  const home = scratch('pgbouncer');
  const [config, users] = [join(home, 'pgbouncer.ini'), join(home, 'users.txt')];
  const port = await freePort();
  writeFileSync(users, ['app', SUPERUSER].map((role) => `"${role}" "${PASSWORD}"\n`).join(''));
  const lines = ['[databases]', `* = host=127.0.0.1 port=${postgresPort}`, '[pgbouncer]'];
  lines.push('listen_addr = 127.0.0.1', `listen_port = ${port}`, 'unix_socket_dir =', 'server_tls_sslmode = require');
  lines.push('auth_type = scram-sha-256', `auth_file = ${users}`, ...settings);
  writeFileSync(config, `${lines.join('\n')}\n`);
  // It refuses to run as root.
  const args = process.getuid() === 0 ? ['--user', 'nobody', config] : [config];
  return serve('pgbouncer', home, port, { ...(await debianProgram('pgbouncer')), args }, 'sslmode=disable');
}
