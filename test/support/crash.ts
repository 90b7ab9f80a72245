import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { until } from './basics';
import type { TrunklineProcess } from './process';
import { TestServer, type ServerOptions } from './server';

/** Timeouts so short that another worker goes on about a second after a crash. */
export const QUICK_RECOVERY = {
  worker: { workflowTaskTimeout: '1s', stickyTimeout: '1s' },
  steps: { long: { heartbeatTimeout: '3s' } },
};

/** The failpoints that these source files, or all below these folders, name outright. Sorted. */
export function failpointsIn(...paths: string[]) {
  const names = paths
    .map((path) => join(__dirname, '../..', path))
    .flatMap((path) =>
      path.endsWith('.ts') ? path : readdirSync(path, { recursive: true }).map((name) => join(path, String(name))),
    )
    .filter((file) => file.endsWith('.ts'))
    .flatMap((file) => [...readFileSync(file, 'utf8').matchAll(/failpoint\('(.+?)'\)/g)].map(([, name]) => name));
  return [...new Set(names)].sort();
}

/** Nothing is left unfinished, the queue runs, each reflog is one chain that ends at its view, and `verify` is clean. */
export async function expectWhole(server: TestServer) {
  await until(async () => (await server.sql("SELECT FROM operations WHERE state = 'prepared'")).length === 0);
  expect((await server.api('GET', '/queue')).body).toMatchObject({ hardStopped: false, depth: 0 });
  const breaks = await server.sql(`
    SELECT path, old_commit, new_commit FROM (
      SELECT *, lag(new_commit) OVER chain AS before, lead(id) OVER chain IS NULL AS is_last
      FROM reflog WINDOW chain AS (PARTITION BY path ORDER BY id)
    ) step LEFT JOIN views USING (path)
    WHERE old_commit IS DISTINCT FROM before OR (is_last AND new_commit IS DISTINCT FROM views.commit)`);
  expect(breaks).toEqual([]);
  expect((await server.api('POST', '/verify')).body).toMatchObject({ ok: true, problems: [] });
}

/** The operation has one attempt, which is done, and it moved the root once. */
export async function expectLandedOnce(server: TestServer, operationId: string) {
  expect(await server.sql('SELECT state FROM operations WHERE id = $1', [operationId])).toEqual([{ state: 'done' }]);
  expect(await server.sql("SELECT FROM reflog WHERE path = '/' AND operation_id = $1", [operationId])).toHaveLength(1);
}

/** A gateway and a worker in processes of their own, so that a client outlives the worker. */
export class CrashServer extends TestServer {
  worker: TrunklineProcess;

  constructor({ settings, temporal, ...options }: ServerOptions = {}) {
    super({
      ...options,
      role: 'gateway',
      settings: { ...settings, queue: { graceSeconds: 0.5, ...(settings?.queue as object) } },
      temporal: { ...QUICK_RECOVERY, ...temporal },
    });
  }

  async create() {
    await super.create();
    await this.startWorker();
    return this;
  }

  async startWorker() {
    this.worker = await this.spawn('worker').ready();
  }

  /**
   * Runs `action` while the worker is killed at each of these failpoints in turn, and another is started in its place.
   * Gives what `action` gave. It throws if a failpoint is never reached.
   */
  async killWorkerAt<T>(names: string | string[], action: () => Promise<T>): Promise<T> {
    for (const name of [names].flat()) this.failpoints.arm(name, 'kill');
    const replace = async () => {
      for (const name of [names].flat()) {
        await this.failpoints.reached(name);
        await until(() => this.worker.child.signalCode === 'SIGKILL');
        // It is not awaited: the next failpoint may kill it before it says that it is ready.
        this.worker = this.spawn('worker');
      }
      await this.worker.ready();
    };
    return (await Promise.all([action(), replace()]))[0];
  }
}

export function useCrashServer(options: ServerOptions = {}) {
  const server = new CrashServer(options);
  beforeAll(() => server.create());
  afterAll(() => server.stop());
  return server;
}
