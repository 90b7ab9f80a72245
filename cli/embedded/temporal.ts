import { existsSync } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Connection } from '@temporalio/client';
import { findTemporal } from './find-temporal';
import { type EmbeddedOptions, makeDataDir } from './options';
import { endProcesses } from './processes';
import { serviceEnvironment } from './programs';
import { type Service, supervise } from './supervise';
import { choosePorts, LOOPBACK, type Ports } from './temporal-ports';

const PROBE_TIMEOUT_MS = 2_000;
const DATABASE_FILE = 'temporal.db';
/** There until a new database has served: one whose schema was cut short never opens again. */
const UNFINISHED_FILE = 'unfinished';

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
      // Fewer garbage collections trade some memory for the CPU that it shares with the server.
      env: { ...serviceEnvironment(), TEMPORAL_VERSION_CHECK_DISABLED: 'true', GOGC: '300' },
    },
    // SQLite loses nothing by it, and an orderly exit idles for over two seconds.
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

/** Its other ports (HTTP, metrics, internal services) are free ones that it picks itself. */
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
