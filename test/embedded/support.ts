import { chmodSync, mkdtempSync, readFileSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client as TemporalClient, Connection } from '@temporalio/client';
import { Client } from 'pg';
import { startPostgres } from '../../cli/embedded/postgres';
import { listProcesses } from '../../cli/embedded/processes';
import { startTemporal } from '../../cli/embedded/temporal';
import pino from 'pino';

export const TEMPORAL_SETTINGS = {
  namespace: 'trunkline',
  sqlitePragmas: { journal_mode: 'WAL', synchronous: 'NORMAL' },
  dynamicConfig: { 'history.hostLevelCacheMaxSize': 1000 },
  searchAttributes: { Directory: 'Keyword' as const },
};

export const logged: string[] = [];
export const log = pino({}, { write: (line) => logged.push(JSON.parse(line).msg) });

const cleanUps: (() => unknown)[] = [];
export const afterTest = (cleanUp) => cleanUps.push(cleanUp);
afterEach(async () => {
  for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
  logged.length = 0;
});

export function scratchDir() {
  const directory = realpathSync(mkdtempSync(join(tmpdir(), 'embedded-')));
  // Under root without user namespaces, PostgreSQL runs as another account.
  chmodSync(directory, 0o711);
  afterTest(() => rmSync(directory, { recursive: true }));
  return directory;
}

export async function postgresIn(dataDir, options = {}) {
  const postgres = await startPostgres({ dataDir, log, ...options });
  afterTest(postgres.stop);
  return postgres;
}

export async function temporalIn(dataDir, options = {}) {
  const temporal = await startTemporal({ dataDir, log, ...TEMPORAL_SETTINGS, ...options });
  afterTest(temporal.stop);
  return temporal;
}

export async function sql(url, text) {
  const client = new Client(url).on('error', () => undefined);
  await client.connect();
  return (await client.query(text).finally(() => client.end())).rows;
}

async function withWorkflows(address, use) {
  const connection = await Connection.connect({ address });
  const { workflow } = new TemporalClient({ connection, namespace: TEMPORAL_SETTINGS.namespace });
  return use(workflow).finally(() => connection.close());
}

export const startWorkflow = (address, workflowId) =>
  withWorkflows(address, (workflow) =>
    workflow.start('idle', { workflowId, taskQueue: 'unserved', searchAttributes: { Directory: ['/app'] } }),
  );

export const workflowStatus = (address, workflowId) =>
  withWorkflows(address, async (workflow) => (await workflow.getHandle(workflowId).describe()).status.name);

export const pidOf = (dataDir, name) => Number.parseInt(readFileSync(join(dataDir, `${name}.pid`), 'utf8'));

export const isAlive = async (pid) => (await listProcesses()).some((live) => live.pid === pid);

export async function until(condition) {
  const deadline = Date.now() + 30_000;
  while (!(await condition())) {
    if (Date.now() > deadline) throw new Error(`Never came true: ${condition}`);
    await sleep(25);
  }
}
