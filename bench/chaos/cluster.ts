import { existsSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { mirrorTo } from '../peers/baseline';
import { onCleanUp, scratch, Trunkline, until, urlOf, type ServerProcess } from '../support';
import { DatabaseProxy } from '../support/database-proxy';

/** Short, so that faults outlast them and pushes really are refused, taken over and cut off. */
export const WAIT_SECONDS = 3;
export const IDLE_TRANSACTION_SECONDS = 6;
export const SILENCE_SECONDS = 4;

const SETTINGS = {
  logLevel: 'warn',
  limits: { waitSeconds: WAIT_SECONDS },
  events: { longestRetrySeconds: 2 },
  queue: { graceSeconds: 0.5 },
  database: { idleTransactionSeconds: IDLE_TRANSACTION_SECONDS, silenceSeconds: SILENCE_SECONDS },
  // However often its runner dies, a run is not given up.
  runs: { silenceSeconds: SILENCE_SECONDS, lostTries: 100 },
};
const TEMPORAL = { schedules: { reap: '5s', audit: '10s' } };

/** Two gateways, each with a runner, and two workers on one PostgreSQL and one Temporal, all on loopback and all started here. */
export class Cluster {
  readonly trunkline: Trunkline;
  workers: ServerProcess[] = [];
  /** Those that are up, each with its URL. */
  readonly gateways = new Map<ServerProcess, string>();
  /** Every process reaches PostgreSQL through this. */
  readonly network = new DatabaseProxy();
  /** By the gateway that each speaks to. */
  private readonly runners = new Map<ServerProcess, ServerProcess>();
  private readonly failpoints = scratch('failpoints');

  constructor(
    packageRoot: string | undefined,
    readonly mirrorUrl: string,
    mirrored: string,
    /** A process that starts while PostgreSQL or Temporal is away may give up, and a supervisor would start it again. */
    private readonly retriesStarts: boolean,
  ) {
    const mirror = mirrorTo(mirrorUrl, mirrored);
    const env = { ...mirror.env, TRUNKLINE_FAILPOINTS: this.failpoints };
    this.trunkline = new Trunkline({
      settings: { ...SETTINGS, ...mirror.settings },
      temporal: TEMPORAL,
      env,
      packageRoot,
    });
  }

  async start(): Promise<void> {
    const { databaseUrl } = await this.trunkline.shareServices();
    this.trunkline.useDatabase(await this.network.start(databaseUrl));
    onCleanUp(() => this.network.stop());
    // The first founds the installation alone, since a build without the lock could found two.
    await this.addGateway();
    await Promise.all([this.addGateway(), this.addWorker(), this.addWorker()]);
  }

  /** The directory's URL at each gateway that is up. */
  gitUrls(path: string): string[] {
    return [...this.gateways.values()].map((url) => this.trunkline.gitUrl(path, url));
  }

  async killGateway(gateway: ServerProcess): Promise<void> {
    // Its port is anyone's once it is dead, so nothing more is sent there.
    this.gateways.delete(gateway);
    this.trunkline.url = [...this.gateways.values()][0] ?? '';
    await this.runners.get(gateway)?.kill();
    this.runners.delete(gateway);
    await gateway.kill();
    await this.addGateway();
  }

  /** Waits for a runner to be in the middle of a run. */
  busyRunner(): Promise<ServerProcess> {
    const isBusy = ({ output }: ServerProcess): boolean => output.endsWith('started.\n');
    return until('a runner has a run', () => [...this.runners.values()].find(isBusy));
  }

  async replaceDeadRunners(): Promise<void> {
    for (const [gateway, { alive }] of this.runners) if (!alive) await this.addRunner(gateway);
  }

  /** Waits for a worker to be dead, and starts another. */
  async replaceDeadWorker(): Promise<void> {
    const dead = await until('a worker dies', () => this.workers.find(({ alive }) => !alive));
    this.workers = this.workers.filter((worker) => worker !== dead);
    await this.addWorker();
  }

  /** Its supervisor, which is the one that `trunkline serve` uses, starts it again. */
  async killService(service: 'postgres' | 'temporal'): Promise<void> {
    const pid = this.trunkline.pidOf(service);
    process.kill(pid, 'SIGKILL');
    await until(`${service} starts again`, () => ![pid, 0].includes(this.trunkline.pidOf(service)));
  }

  /** Resolves once some worker has reached the failpoint, and killed or frozen itself there. */
  async strikeAt(failpoint: string, action: 'kill' | 'freeze'): Promise<void> {
    const [draft, armed] = [join(this.failpoints, 'draft'), join(this.failpoints, failpoint)];
    writeFileSync(draft, action);
    renameSync(draft, armed);
    await until(`a worker reaches ${failpoint}`, () => existsSync(`${armed}.hit`));
    rmSync(`${armed}.hit`);
  }

  /** Processes that have ended though no fault ended them. */
  casualties(): ServerProcess[] {
    return [...this.gateways.keys(), ...this.workers, ...this.runners.values()].filter(({ alive }) => !alive);
  }

  private async addGateway(): Promise<void> {
    const gateway = await this.started(() => this.trunkline.start('gateway', 0));
    this.gateways.set(gateway, await urlOf(gateway));
    await this.addRunner(gateway);
  }

  /** The only code that it runs is the chaos run's own check, which has to write its notes outside the checkout. */
  private async addRunner(gateway: ServerProcess): Promise<void> {
    const flags = ['--jobs', '1', '--unconfined'];
    this.runners.set(gateway, await this.started(() => this.trunkline.startRunner(flags, this.gateways.get(gateway))));
  }

  private async addWorker(): Promise<void> {
    this.workers.push(await this.started(() => this.trunkline.start('worker')));
  }

  private started(start: () => Promise<ServerProcess>): Promise<ServerProcess> {
    return this.retriesStarts ? until('a process starts', start) : start();
  }
}
