import { ownDirectory, Pusher } from '../load/pusher';
import { metric, readMetrics } from '../measure/metrics';
import { alternate, spread, sum } from '../measure/samples';
import { cpuUsage, difference, shareOf, type Usage } from '../measure/usage';
import { checkLanded, type Peer } from '../peers/peer';
import { timeRatio, usageTable, type Result } from '../report/result';
import type { Arena } from './arena';

/** A lone agent on each of two servers, warmed up. */
export class LonePair {
  private constructor(
    private readonly peers: [Peer, Peer],
    readonly pushers: [Pusher, Pusher],
    private readonly pushes: number,
  ) {}

  static async clone(a: Peer, b: Peer, pushes: number): Promise<LonePair> {
    const pair = new LonePair(
      [a, b],
      [await Pusher.clone(a, ownDirectory(0)), await Pusher.clone(b, ownDirectory(0))],
      pushes,
    );
    await pair.warmUp();
    return pair;
  }

  async warmUp(): Promise<void> {
    await this.time(Math.ceil(this.pushes / 5));
  }

  time(pushes = this.pushes): Promise<[number[], number[]]> {
    const [a, b] = this.pushers;
    return alternate(
      pushes,
      () => a.pushAlone(),
      () => b.pushAlone(),
    );
  }

  async check(): Promise<void> {
    for (const side of [0, 1] as const) await checkLanded(this.peers[side], this.pushers[side].marks);
  }
}

/** Means, since those add up. The server times the middle; the rest is what the client saw beyond that. */
function phasesOf(metrics: Usage, tookMs: number[]): Usage {
  const meanMs = (name: string): number => (1000 * metric(metrics, `${name}_seconds_sum`)) / tookMs.length;
  const [storing, waiting] = [meanMs('pack_store'), meanMs('outcome_wait')];
  const [queued, landing] = [meanMs('queue_wait'), meanMs('round')];
  return {
    'git itself, authentication and the advertisement': sum(tookMs) / tookMs.length - storing - waiting,
    'checking and storing the pack, and recording the operation': storing,
    'starting the workflow, check and admit': waiting - queued - landing,
    'from admission to claim': queued,
    'the round: trees, signing, syncing and the transaction': landing,
  };
}

export async function lonePush({ sizes, trunkline, rival }: Arena): Promise<Result> {
  const pair = await LonePair.clone(trunkline, rival, sizes.lonePushes);
  const cpuOf = (side: 0 | 1): Usage => cpuUsage((side ? rival : trunkline).pid, [pair.pushers[side].shell.pid]);
  const before = { metrics: await readMetrics(trunkline.server.url), cpu: [cpuOf(0), cpuOf(1)] as const };
  const [ours, theirs] = await pair.time();
  const cpuMs = (side: 0 | 1): Usage => shareOf([difference(cpuOf(side), before.cpu[side])], ours.length);
  const cpu = { [trunkline.name]: cpuMs(0), [rival.name]: cpuMs(1) };
  const phases = phasesOf(difference(await readMetrics(trunkline.server.url), before.metrics), ours);
  await pair.check();
  return {
    figures: [timeRatio(`a lone push, against ${rival.name}`, spread(ours), spread(theirs), 1.15)],
    tables: [
      usageTable("Where a lone push's time goes", { 'Mean milliseconds': phases }),
      usageTable('Milliseconds of CPU for each lone commit and push', cpu),
    ],
    samples: { ours, theirs, phases, cpu },
  };
}
