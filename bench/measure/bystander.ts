import { setTimeout as sleep } from 'node:timers/promises';
import { PROPOSAL_REF } from '../../core/proposals/rules';
import { MAIN } from '../../core/push';
import { buildRepository } from '../load/fixtures';
import { checkLanded, MARK, tipAt } from '../peers/peer';
import { importAt, type TrunklinePeer } from '../peers/trunkline';
import { rounded, type Figure, type Result } from '../report/result';
import { Agent, run, scratch } from '../support';
import { metric, readMetrics } from './metrics';
import { median, timeMs } from './samples';
import { memoryUsage, SERVER } from './usage';

const HOME = '/bystander';
const ERRANDS = ['push', 'fetch', 'merge'] as const;
const REST_MS = 200;
const LONGEST_WAIT_MS = 2000;
const LONGEST_PAUSE_MS = 250;
const FILLER = 'filler\n'.repeat(20);

type Times = Record<(typeof ERRANDS)[number], number[]>;

/** Someone with a token and a directory of their own, who has nothing to do with what stalls the server. */
class Bystander {
  readonly marks: string[] = [];
  private markCount = 0;
  private mergeCount = 0;

  private constructor(
    readonly url: string,
    private readonly agents: Record<'pusher' | 'top' | 'bottom', Agent>,
  ) {}

  static async arrive({ server }: TrunklinePeer): Promise<Bystander> {
    const files: [string, string][] = [
      ['own/file.txt', 'start\n'],
      ['shared/file.txt', `top\n${FILLER}bottom\n`],
    ];
    await importAt(server, HOME, await buildRepository([files]));
    const token = { name: 'bystander', kind: 'user', paths: [HOME], roles: ['push'] };
    const { secret } = await server.api<{ secret: string }>('POST', '/tokens', token);
    const base = `${server.url.replace('://', `://bystander:${secret}@`)}${HOME}`;
    const clone = (directory: string, name: string): Promise<Agent> =>
      Agent.clone(`${base}/${directory}.git`, scratch('bystander'), name);
    const [pusher, top] = [await clone('own', 'pusher'), await clone('shared', 'top')];
    return new Bystander(base, { pusher, top, bottom: await clone('shared', 'bottom') });
  }

  /** Does each errand over and over, side by side: at least `fewest` times, and until `isOver`. */
  async runErrands(fewest: number, isOver = (): boolean => true): Promise<Times> {
    const times: Times = { push: [], fetch: [], merge: [] };
    const repeat = async (errand: keyof Times): Promise<void> => {
      for (; times[errand].length < fewest || !isOver(); await sleep(REST_MS)) times[errand].push(await this[errand]());
    };
    await Promise.all(ERRANDS.map(repeat));
    return times;
  }

  private push(): Promise<number> {
    return this.land(this.agents.pusher, MAIN, (mark) => `${mark}\n`);
  }

  private fetch(): Promise<number> {
    return timeMs(() => run('git', ['clone', '--quiet', '--bare', `${this.url}/own.git`, scratch('fetched')]));
  }

  /** Two agents take turns at the two ends of one file and never pull, so git has to merge its text. */
  private merge(): Promise<number> {
    return ++this.mergeCount % 2 === 0
      ? this.land(this.agents.top, PROPOSAL_REF, (mark) => `${mark}\n${FILLER}bottom\n`)
      : this.land(this.agents.bottom, PROPOSAL_REF, (mark) => `top\n${FILLER}${mark}\n`);
  }

  private async land(agent: Agent, ref: string, content: (mark: string) => string): Promise<number> {
    const mark = `${MARK} ${++this.markCount} by ${agent.name}`;
    await agent.commit({ 'file.txt': content(mark) }, mark);
    const tookMs = await timeMs(() => agent.git('push', '--quiet', 'origin', `HEAD:${ref}`));
    this.marks.push(mark);
    return tookMs;
  }
}

/**
 * Times a bystander's push, fetch and merge on the idle server, and again for as long as `stall` runs. A stall may be
 * over in a moment, so the slowest of each counts. `during` finishes the phrase "a bystander's push …".
 */
export async function measureStall(
  peer: TrunklinePeer,
  { during, errands }: { during: string; errands: number },
  stall: () => Promise<unknown>,
): Promise<Result> {
  const bystander = await Bystander.arrive(peer);
  const home = { ...peer, rootUrl: `${bystander.url}.git`, base: await tipAt(`${bystander.url}.git`) };
  await bystander.runErrands(1);
  const idle = await bystander.runErrands(errands);

  const memoryMiB = (): number => memoryUsage(peer.pid)[SERVER] ?? NaN;
  const memory = [memoryMiB()];
  // Each reading of the metrics starts the longest pause afresh.
  await readMetrics(peer.server.url);
  const sampler = setInterval(() => memory.push(memoryMiB()), REST_MS);
  let isOver = false;
  const [stallMs, stalled] = await Promise.all([
    timeMs(stall).finally(() => (isOver = true)),
    bystander.runErrands(errands, () => isOver),
  ]).finally(() => clearInterval(sampler));
  const pauseMs = 1000 * metric(await readMetrics(peer.server.url), 'nodejs_eventloop_lag_max_seconds');
  await checkLanded(home, bystander.marks);

  return {
    figures: [
      ...ERRANDS.map((errand) => slowest(`a bystander's slowest ${errand} ${during}`, stalled[errand], idle[errand])),
      {
        measure: "the longest pause of the server's event loop",
        measured: `the stall lasted ${rounded(stallMs / 1000)} s`,
        value: pauseMs,
        unit: ' ms',
        target: ['at most', LONGEST_PAUSE_MS],
      },
      {
        measure: 'peak memory of the server process',
        against: `${rounded(memory[0] ?? NaN)} MiB before`,
        value: Math.max(...memory),
        unit: ' MiB',
      },
    ],
    samples: { idle, stalled, stallMs, pauseMs, memory },
  };
}

function slowest(measure: string, stalled: number[], idle: number[]): Figure {
  return {
    measure,
    measured: `median ${rounded(median(stalled))} ms, of ${stalled.length}`,
    against: `${rounded(median(idle))} ms when idle`,
    value: Math.max(...stalled),
    unit: ' ms',
    target: ['at most', Math.round(Math.max(LONGEST_WAIT_MS, 3 * median(idle)))],
  };
}
