import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from './cluster';

const PAUSE_MS = 1500;

/** Collects garbage with no grace, and repacks, by turns until told to stop. Refused pushes supply the garbage. */
export class Upkeep {
  readonly done = { collections: 0, 'objects deleted': 0, repacks: 0, 'objects packed': 0 };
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
    const { done } = this;
    while (!this.stopping) {
      const collected = await this.ask<{ removedObjects: number }>('/gc', { graceSeconds: 0 });
      if (collected) done.collections++;
      done['objects deleted'] += collected?.removedObjects ?? 0;
      const repacked = await this.ask<{ packedObjects: number }>('/repack', {});
      if (repacked) done.repacks++;
      done['objects packed'] += repacked?.packedObjects ?? 0;
    }
  }

  /** A fault may cut any request off. The report counts those that finished. */
  private async ask<Answer>(path: string, body: object): Promise<Answer | undefined> {
    await sleep(PAUSE_MS);
    return this.cluster.trunkline.api<Answer>('POST', path, body).catch(() => undefined);
  }
}
