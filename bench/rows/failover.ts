import { marksOf, ownDirectory, Pusher, refusalsOf, whilePushing, type Landing } from '../load/pusher';
import { checkLanded } from '../peers/peer';
import { trunklinePeer } from '../peers/trunkline';
import { rounded, type Result } from '../report/result';
import type { Sizes } from '../sizes';
import { Trunkline, until, type ServerProcess } from '../support';
import { smallMonorepo } from './arena';

const AGENTS = 16;

interface Outage {
  /** The longest time in which nothing landed. */
  pauseMs: number;
  slowestPushMs: number;
}

/** It is over once every agent has landed twice more: a push that the dead worker held, and a new one. */
async function killDuringLandings(worker: ServerProcess, pushers: Pusher[], landings: Landing[]): Promise<Outage> {
  const everyoneLands = (times: number): Promise<unknown> => {
    const goals = pushers.map((pusher) => ({ marks: pusher.marks, count: pusher.marks.length + times }));
    return until('every agent lands', () => goals.every(({ marks, count }) => marks.length >= count));
  };
  await everyoneLands(2);
  const lastBefore = landings.length - 1;
  await worker.kill();
  await everyoneLands(2);
  const since = landings.slice(lastBefore);
  return {
    pauseMs: Math.max(...since.map(({ at }, index) => at - (since[index - 1]?.at ?? at))),
    slowestPushMs: Math.max(...since.map(({ tookMs }) => tookMs)),
  };
}

export async function failover({ kills }: Sizes): Promise<Result> {
  const server = new Trunkline();
  await server.shareServices();
  const [gateway, first] = await Promise.all([server.start('gateway'), server.start('worker')]);
  const trunkline = await trunklinePeer(server, gateway, await smallMonorepo());
  const pushers = await Pusher.cloneMany(trunkline, AGENTS, ownDirectory);
  const outages: Outage[] = [];
  for (let older = first; outages.length < kills;) {
    const newer = await server.start('worker');
    outages.push(await whilePushing(pushers, (landings) => killDuringLandings(older, pushers, landings)));
    older = newer;
  }
  await checkLanded(trunkline, marksOf(pushers));

  const worstSeconds = (key: keyof Outage): number => Math.max(...outages.map((outage) => outage[key])) / 1000;
  return {
    figures: [
      {
        measure: `the pause in landings when one of two workers is killed, worst of ${kills}`,
        measured: `the slowest push took ${rounded(worstSeconds('slowestPushMs'))} s`,
        value: worstSeconds('pauseMs'),
        unit: ' s',
        target: ['under', 5],
      },
      { measure: 'pushes refused', value: refusalsOf(pushers).length, unit: '', target: ['at most', 0] },
    ],
    samples: { outages },
  };
}
