import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { Client, Connection } from '@temporalio/client';
import { collectDefaultMetrics } from 'prom-client';
import { ROOT } from '../../core/paths';
import { UserError } from '../../core/user-error';
import { createGateway } from '../../gateway/app';
import { isLoopback } from '../../gateway/auth';
import { listen } from '../../gateway/listen';
import { probesAlone } from '../../gateway/probes';
import { requireGit } from '../../git/process';
import { announceWorker } from '../../monorepo/health/vitals';
import { openMonorepo, type Monorepo } from '../../monorepo/monorepo';
import { messageOf } from '../../runtime/files';
import { createLog, type Logger } from '../../runtime/log';
import { registry } from '../../runtime/metrics';
import type { Settings } from '../../runtime/settings';
import { connectionOptions, loadTemporalSettings } from '../../runtime/settings/temporal';
import { Workflows } from '../../runtime/workflows';
import { adminTokenFile, ensureAdminToken, urlFile } from '../data-dir';
import { lockDataDir } from '../embedded/lock';
import { banner, workerBanner } from './banner';
import { Lifetime } from './lifetime';
import { outsideServices, ownServices, type Services } from './services';

export type ProcessRole = 'serve' | 'gateway' | 'worker';

/** Runs one server process until it is told to stop. */
export async function runServer(role: ProcessRole, given: Settings): Promise<void> {
  // On a machine with much memory, V8 would let garbage grow to several times what is in use.
  setFlagsFromString('--heap-growing-percent=60');
  const log = createLog(given.logLevel);
  const temporal = loadTemporalSettings(given.temporalConfig);
  const outside = role === 'serve' ? undefined : outsideServices(given, temporal);
  const lifetime = new Lifetime(log);
  await requireGit();
  await makeDataDir(given.data);
  await lifetime.run(async () => {
    if (role === 'serve') {
      const lock = await lockDataDir(given.data);
      lifetime.onStop(() => lock.release());
    }
    const port = role === 'worker' ? given.workerPort : given.port;
    const listener = port === undefined ? undefined : await listen({ ...given, port });
    if (listener) lifetime.onStop(() => listener.close(0));
    const settings = role === 'worker' ? given : await withAdminToken(given);
    const services = outside ?? (await ownServices(settings, temporal, lifetime, log));
    const repo = await (role === 'gateway' ? openForGateway : openWithWorker)(
      { temporalUiUrl: services.uiUrl, ...settings },
      services,
      lifetime,
      log,
    );
    collectDefaultMetrics({ register: registry, prefix: 'trunkline_', eventLoopMonitoringPrecision: 100 });
    if (role === 'worker' || !listener) {
      listener?.serve(probesAlone(repo));
      return console.log(workerBanner(listener?.url));
    }

    listener.serve(await createGateway(repo, listener.url, lifetime.stopping));
    // Pushes under way get their answers before the worker stops.
    lifetime.onStop(() => listener.close(temporal.worker.shutdownGrace));
    await writeFile(urlFile(settings.data), `${listener.url}\n`);
    warnIfOpen(settings);
    console.log(banner(settings, listener.url, services.uiUrl, settings !== given));
  });
}

async function makeDataDir(data: string): Promise<void> {
  try {
    // Others may pass through, since PostgreSQL may have to run as another account. It is no part of any checkout.
    if (await mkdir(data, { recursive: true, mode: 0o711 })) await writeFile(join(data, '.gitignore'), '*\n');
  } catch (error) {
    throw new UserError(`Cannot use ${data} as the data directory (--data): ${messageOf(error)}`);
  }
}

/** Adds the data directory's admin token, unless there are no tokens or the settings have their own `admin`. */
async function withAdminToken(settings: Settings): Promise<Settings> {
  const { auth, data } = settings;
  if (auth.mode === 'none' || auth.tokens.some(({ name }) => name === 'admin')) return settings;
  const secret = await ensureAdminToken(data);
  if (secret === '') throw new UserError(`${adminTokenFile(data)} is empty. Delete it to get a new admin token.`);
  const admin = {
    name: 'admin',
    secret,
    kind: 'user' as const,
    paths: [ROOT],
    readPaths: [ROOT],
    roles: ['admin' as const],
    groups: [],
  };
  return { ...settings, auth: { ...auth, tokens: [...auth.tokens, admin] } };
}

/** It connects to Temporal only when it must, so reads go on while Temporal is down. */
async function openForGateway(
  settings: Settings,
  services: Services,
  lifetime: Lifetime,
  log: Logger,
): Promise<Monorepo> {
  const { temporal, databaseUrl } = services;
  const channelArgs = { 'grpc.initial_reconnect_backoff_ms': 100, 'grpc.max_reconnect_backoff_ms': 1000 };
  const connection = Connection.lazy({ ...connectionOptions(temporal), channelArgs });
  lifetime.onStop(() => connection.close());
  const workflows = new Workflows(new Client({ connection, namespace: temporal.namespace }), temporal, false);
  const repo = await openMonorepo(settings, databaseUrl, workflows, log, lifetime.stopping);
  lifetime.onStop(() => repo.close());
  return repo;
}

async function openWithWorker(
  settings: Settings,
  services: Services,
  lifetime: Lifetime,
  log: Logger,
): Promise<Monorepo> {
  const { temporal, databaseUrl } = services;
  const { connectWorker, startWorkers } = await import('../../worker/index.js');
  const connection = await connectWorker(temporal, log);
  lifetime.onStop(() => connection.close());
  const workflows = new Workflows(new Client({ connection, namespace: temporal.namespace }), temporal, true);
  const repo = await openMonorepo(settings, databaseUrl, workflows, log, lifetime.stopping);
  lifetime.onStop(() => repo.close());
  await startWorkers(repo, connection, (worker) => {
    lifetime.dependOn(worker.running);
    lifetime.onStop(() => worker.stop());
  });
  await lifetime.own(announceWorker(repo));
  return repo;
}

function warnIfOpen({ auth, host }: Settings): void {
  if (auth.mode !== 'none') return;
  const who = isLoopback(host) ? 'on this machine' : 'who can reach this machine';
  console.error(`Warning: with --auth none, anyone ${who} can read, push and administer.`);
}
