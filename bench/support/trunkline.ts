import { randomUUID } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { stringify } from 'yaml';
import { adminTokenFile } from '../../cli/data-dir';
import { startPostgres } from '../../cli/embedded/postgres';
import { startTemporal } from '../../cli/embedded/temporal';
import { cachedBinDir } from '../../cli/embedded/conda';
import type { ProcessRole } from '../../cli/server/run';
import { PACKAGE_ROOT } from '../../runtime/files';
import { createLog } from '../../runtime/log';
import { loadTemporalSettings } from '../../runtime/settings/temporal';
import { SEARCH_ATTRIBUTES } from '../../runtime/workflows';
import { onCleanUp, scratch } from './cleanup';
import { ServerProcess } from './process';
import { tryRun, type Ran } from './run';

export interface TrunklineOptions {
  /** As in the settings file. */
  settings?: Record<string, unknown>;
  /** As in temporal.yaml. */
  temporal?: Record<string, unknown>;
  env?: NodeJS.ProcessEnv;
  /** The built package to run, if not this one. */
  packageRoot?: string;
}

/** One throwaway installation, and the real processes that run it. What is not given is at its default. */
export class Trunkline {
  readonly home = scratch('server');
  readonly dataDir = join(this.home, 'data');
  readonly processes: ServerProcess[] = [];
  /** Where the first gateway listens. A `serve` or `gateway` started later takes the same port unless told another. */
  url = '';
  private readonly env: NodeJS.ProcessEnv;
  private readonly mainJs: string;
  private readonly config = join(this.home, 'settings.yaml');
  private readonly temporalConfig = join(this.home, 'temporal.yaml');

  constructor({ settings, temporal = {}, env, packageRoot = PACKAGE_ROOT }: TrunklineOptions = {}) {
    this.mainJs = join(packageRoot, 'dist/cli/main.js');
    this.env = { ...env };
    writeFileSync(this.temporalConfig, stringify(temporal));
    writeFileSync(this.config, stringify({ data: this.dataDir, temporalConfig: this.temporalConfig, ...settings }));
  }

  /** Starts a PostgreSQL and a Temporal that every later process shares, and that outlive each. Gives their addresses. */
  async shareServices(): Promise<{ databaseUrl: string; temporalAddress: string }> {
    const { embedded, namespace } = loadTemporalSettings(this.temporalConfig, {});
    const searchAttributes = Object.fromEntries(
      Object.values(SEARCH_ATTRIBUTES).map(({ name }) => [name, 'Keyword' as const]),
    );
    const common = { dataDir: this.dataDir, log: createLog('error') };
    const starting = [
      startPostgres(common),
      startTemporal({ ...common, ...embedded, namespace, searchAttributes }),
    ] as const;
    for (const service of starting) onCleanUp(async () => (await service).stop());
    const [{ url }, { address }] = await Promise.all(starting);
    Object.assign(this.env, { DATABASE_URL: url, TEMPORAL_ADDRESS: address });
    return { databaseUrl: url, temporalAddress: address };
  }

  /** Makes every later process reach PostgreSQL at this address instead. */
  useDatabase(url: string): void {
    this.env.DATABASE_URL = url;
  }

  /** Resolves once the process is ready. Port 0 is a free one. `gateway` and `worker` need `shareServices` first. */
  async start(
    role: ProcessRole,
    port = this.url && role !== 'worker' ? new URL(this.url).port : 0,
  ): Promise<ServerProcess> {
    const started = new ServerProcess(
      [process.execPath, this.mainJs, role, '--config', this.config, '--port', String(port)],
      join(this.home, `${role}-${this.processes.length}.log`),
      { env: this.env },
    );
    this.processes.push(started);
    await started.printed(/is ready/);
    if (role !== 'worker') this.url ||= await urlOf(started);
    return started;
  }

  /** Starts a runner with a new token, and resolves once the server has answered it. */
  async startRunner(flags: string[], url = this.url): Promise<ServerProcess> {
    const name = `runner-${randomUUID()}`;
    const token = { name, kind: 'service', roles: ['runner'] };
    const { secret } = await this.api<{ secret: string }>('POST', '/tokens', token);
    // Its checkouts go with this installation, and not into the user's cache. Only bubblewrap is looked for there.
    const PATH = [process.env.PATH, cachedBinDir('bubblewrap')].join(delimiter);
    const started = new ServerProcess(
      [process.execPath, this.mainJs, 'runner', ...flags],
      join(this.home, `${name}.log`),
      {
        env: { TRUNKLINE_URL: url, TRUNKLINE_TOKEN: secret, XDG_CACHE_HOME: this.home, PATH },
      },
    );
    this.processes.push(started);
    await started.printed(/is ready/);
    return started;
  }

  /** Runs a client command as the admin, whatever its exit code. */
  cli(...args: string[]): Promise<Ran> {
    const env = { TRUNKLINE_URL: this.url, TRUNKLINE_TOKEN: this.token };
    return tryRun(process.execPath, [this.mainJs, ...args], { cwd: this.home, env });
  }

  /** A service's process id, which changes when its owner restarts it. */
  pidOf(service: 'postgres' | 'temporal'): number {
    return Number(readFileSync(join(this.dataDir, `${service}.pid`), 'utf8'));
  }

  get token(): string {
    return readFileSync(adminTokenFile(this.dataDir), 'utf8').trim();
  }

  gitUrl(path: string, url = this.url): string {
    return `${url.replace('://', `://admin:${this.token}@`)}${path}.git`;
  }

  /** Calls a route under /api/v1, by default as the admin, and throws unless it succeeds. */
  async api<T>(method: string, path: string, body?: unknown, secret = this.token): Promise<T> {
    const headers = { Authorization: `Bearer ${secret}`, Connection: 'close' };
    const response = await fetch(`${this.url}/api/v1${path}`, { method, headers, body: JSON.stringify(body) });
    if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${await response.text()}`);
    return (await response.json()) as T;
  }
}

/** Where a `serve` or a `gateway` listens. */
export function urlOf(gateway: ServerProcess): Promise<string> {
  return gateway.printed(/is ready[^]*?(http:\/\/[\d.]+:\d+)/);
}
