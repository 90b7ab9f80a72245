import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { createServer, type AddressInfo, type Server } from 'node:net';
import { availableParallelism } from 'node:os';
import { join, resolve } from 'node:path';
import { Connection } from '@temporalio/client';
import type { Logger } from 'pino';
import { z } from 'zod';
import { UserError } from '../../core/user-error';
import { makeDataDir } from '../data-dir';
import { cachedBinDir, installFromCondaForge } from './conda';
import { endProcesses } from './processes';
import { findOnPath, isExecutable, serviceEnvironment } from './programs';
import { supervise, type EmbeddedOptions, type Service } from './supervise';

const PACKAGE = 'temporalio-cli';
const LOOPBACK = '127.0.0.1';
const PROBE_TIMEOUT_MS = 2_000;
const DATABASE_FILE = 'temporal.db';
/** Marks a new database until it has served once. One whose set-up was interrupted never opens, so it is made again. */
const UNFINISHED_FILE = 'unfinished';
/** It shares its CPU with the server. Fewer collections cost some memory; fewer threads spend less on waking each other. */
const GO_RUNTIME = { GOGC: '300', GOMAXPROCS: String(Math.ceil(availableParallelism() / 2)) };

export interface TemporalOptions extends EmbeddedOptions {
  namespace: string;
  port?: number;
  uiPort?: number;
  sqlitePragmas: Record<string, string>;
  dynamicConfig: Record<string, unknown>;
  searchAttributes: Record<string, 'Keyword'>;
}

export interface EmbeddedTemporal {
  address: string;
  uiUrl: string;
  stop(): Promise<void>;
}

export async function startTemporal(options: TemporalOptions): Promise<EmbeddedTemporal> {
  const dataDir = await makeDataDir(options.dataDir);
  const stateDir = join(dataDir, 'temporal');
  const file = await findTemporal(options.program, options.log);
  const subcommand = ['server', 'start-dev', '--db-filename', join(stateDir, DATABASE_FILE), '--ip', LOOPBACK];
  const clearLeftovers = (): Promise<void> =>
    endProcesses((command) => command.includes(` ${subcommand.join(' ')} `), 'SIGKILL');

  // A leftover server would still hold the last start's ports.
  await clearLeftovers();
  const ports = await choosePorts(join(dataDir, 'temporal-ports.json'), options);
  const address = `${LOOPBACK}:${ports.port}`;
  const uiUrl = `http://${LOOPBACK}:${ports.uiPort}`;

  const service: Service = {
    title: 'Temporal',
    name: 'temporal',
    command: {
      file,
      args: [...subcommand, ...flags(options, ports)],
      env: { ...serviceEnvironment(), TEMPORAL_VERSION_CHECK_DISABLED: 'true', ...GO_RUNTIME },
    },
    // Killing it loses nothing in SQLite, and an orderly exit idles for over two seconds.
    stopSignal: 'SIGKILL',
    startTimeoutMs: 60_000,
    stopTimeoutMs: 3_000,
    clearLeftovers,
    prepare: () => prepareState(stateDir),
    probe: async () => {
      await fetch(uiUrl, { method: 'HEAD', signal: AbortSignal.timeout(PROBE_TIMEOUT_MS) });
      await searchNamespace(address, options);
      await rm(join(stateDir, UNFINISHED_FILE), { force: true });
    },
  };
  return { address, uiUrl, ...(await supervise(service, dataDir, options.log)) };
}

/** Temporal's other ports (HTTP, metrics, internal services) are free ones that it picks itself. */
function flags(options: TemporalOptions, ports: Ports): string[] {
  const pairs = <T>(flag: string, values: Record<string, T>, format: (value: T) => string = String): string[] =>
    Object.entries(values).map(([key, value]) => `${flag}=${key}=${format(value)}`);
  return [
    `--port=${ports.port}`,
    `--ui-port=${ports.uiPort}`,
    `--namespace=${options.namespace}`,
    ...pairs('--sqlite-pragma', options.sqlitePragmas),
    ...pairs('--dynamic-config-value', options.dynamicConfig, JSON.stringify),
    ...pairs('--search-attribute', options.searchAttributes),
  ];
}

async function prepareState(stateDir: string): Promise<void> {
  if (existsSync(join(stateDir, DATABASE_FILE)) && !existsSync(join(stateDir, UNFINISHED_FILE))) return;
  await rm(stateDir, { recursive: true, force: true });
  await mkdir(stateDir, { mode: 0o700 });
  await writeFile(join(stateDir, UNFINISHED_FILE), '');
}

/** The search is refused until the namespace and every attribute are registered. */
async function searchNamespace(address: string, { namespace, searchAttributes }: TemporalOptions): Promise<void> {
  const query = Object.keys(searchAttributes)
    .map((name) => `\`${name}\` = 'probe'`)
    .join(' AND ');
  // No interceptors: the default one retries with a back-off far longer than our polling.
  const connection = Connection.lazy({ address, interceptors: [] });
  try {
    await connection.withDeadline(Date.now() + PROBE_TIMEOUT_MS, () =>
      connection.workflowService.countWorkflowExecutions({ namespace, query }),
    );
  } finally {
    await connection.close();
  }
}

export async function findTemporal(program: string | undefined, log: Logger): Promise<string> {
  if (program !== undefined) {
    const found = program.includes('/') ? resolve(program) : findOnPath(program)[0];
    if (found !== undefined && isExecutable(found)) return found;
    throw new UserError(`The Temporal program is set to ${program}, which is not an executable file.`);
  }
  const cached = join(cachedBinDir(PACKAGE), 'temporal');
  const found = [...findOnPath('temporal'), cached].find(isExecutable);
  if (found !== undefined) return found;
  if (await installFromCondaForge(PACKAGE, log)) return cached;
  throw new UserError(
    'The `temporal` program was not found. Install it with `brew install temporal` or ' +
      `\`conda install -c conda-forge ${PACKAGE}\`, or set TEMPORAL_ADDRESS to a running server.`,
  );
}

const savedPorts = z.object({ port: z.int(), uiPort: z.int() });
type Ports = z.infer<typeof savedPorts>;

/** Each port is the one asked for, else the last start's if it is still free, else any free one. */
async function choosePorts(file: string, asked: Partial<Ports>): Promise<Ports> {
  const last = await readFile(file, 'utf8')
    .then((text) => savedPorts.parse(JSON.parse(text)))
    .catch(() => undefined);
  // Each stays bound until both are chosen, so that they differ.
  const held: Server[] = [];
  const hold = async (port: number): Promise<number> => {
    const server = createServer((socket) => socket.destroy()).listen(port, LOOPBACK);
    await once(server, 'listening');
    held.push(server);
    return (server.address() as AddressInfo).port;
  };
  const choose = (key: keyof Ports, purpose: string): Promise<number> =>
    hold(asked[key] || last?.[key] || 0).catch((error: Error) => {
      if (!asked[key]) return hold(0);
      throw new UserError(`Cannot use port ${asked[key]} for ${purpose} (${error.message}). Choose another.`);
    });

  try {
    const ports = { port: await choose('port', 'Temporal'), uiPort: await choose('uiPort', "Temporal's UI") };
    await writeFile(file, `${JSON.stringify(ports)}\n`);
    return ports;
  } finally {
    await Promise.all(held.map((server) => once(server.close(), 'close')));
  }
}
