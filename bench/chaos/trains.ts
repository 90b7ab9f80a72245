import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Answer } from '../../client';
import { run, scratch } from '../support';
import type { Push } from './checker';
import type { Cluster } from './cluster';
import type { TrainEvidence } from './train-checker';

/** The directory that requires a check, then the check's input. */
export const FOOTPRINT = ['/shop', '/kit'] as const;
/** The check fails while a file's name starts with this. */
export const BAD = 'bad-';

const LOOK_EVERY_MS = 400;

/** One required check, with batches. Its command notes each pair of trees that it passes, which the server never sees. */
export class Trains {
  private readonly passes = join(scratch('passes'), 'passes');
  private since = '';

  constructor(private readonly cluster: Cluster) {}

  /** Every change to the footprint needs a pass from now on. */
  async requireCheck(): Promise<void> {
    const { trunkline } = this.cluster;
    const [path, input] = FOOTPRINT;
    const trees = FOOTPRINT.map((directory) => `HEAD:${directory.slice(1)}`).join(' ');
    const command = `sleep 0.5; ! ls -R . ..${input} | grep ^${BAD} && echo $(git rev-parse ${trees}) >>'${this.passes}'`;
    writeFileSync(this.passes, '');
    await trunkline.api('PUT', `/policies?path=${path}`, {
      requiredChecks: [{ name: 'test', run: command, inputs: [input], batch: 3 }],
    });
    this.since = (await run('git', ['ls-remote', trunkline.gitUrl('/'), 'refs/heads/main'])).slice(0, 40);
  }

  /** Waits, through any fault, until a proposal has landed or been rejected. */
  async verdictOn(id: string): Promise<Pick<Push, 'outcome' | 'code'>> {
    for (; ; await sleep(LOOK_EVERY_MS)) {
      const found = await this.ask<Answer<'GET /proposals/:id'>>(`/proposals/${id}`);
      if (found?.state === 'integrated') return { outcome: 'acknowledged' };
      if (found?.state === 'rejected') return { outcome: 'refused', code: found.refusal?.code };
    }
  }

  /** An agent whose push was cut off does not know its proposal, and so does not wait for it. */
  async areEmpty(): Promise<boolean> {
    return (await this.ask<Answer<'GET /trains'>>('/trains'))?.items.every(({ riders }) => !riders.length) ?? false;
  }

  evidence(): TrainEvidence {
    const passes = readFileSync(this.passes, 'utf8').split('\n');
    return { footprint: FOOTPRINT, since: this.since, passes, badPrefix: BAD };
  }

  private ask<T>(path: string): Promise<T | undefined> {
    return this.cluster.trunkline.api<T>('GET', path).catch(() => undefined);
  }
}
