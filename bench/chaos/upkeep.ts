import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from './cluster';

const PAUSE_MS = 1500;
const CHORES = [
  { path: '/gc', body: { graceSeconds: 0 } },
  { path: '/repack', body: {} },
];

/** Collects garbage with no grace, and repacks, by turns until told to stop. Refused pushes supply the garbage. */
export class Upkeep {
  readonly finished: string[] = [];
  private readonly loop: Promise<void>;
  private stopping = false;

  constructor(private readonly cluster: Cluster) {
    this.loop = this.work();
  }

  stop(): Promise<void> {
    this.stopping = true;
    return this.loop;
  }

  private async work(): Promise<void> {
    while (!this.stopping) {
      for (const { path, body } of CHORES) {
        await sleep(PAUSE_MS);
        // A fault may cut any request off. The report counts those that finished.
        await this.cluster.trunkline.api('POST', path, body).then(
          () => this.finished.push(`POST ${path}`),
          () => undefined,
        );
      }
    }
  }
}
