import { PrebuiltPushes } from '../load/prebuilt';
import { metric, readMetrics } from '../measure/metrics';
import { spread } from '../measure/samples';
import { cpuUsage, difference, memoryUsage, SERVER, shareOf, whole, type Usage } from '../measure/usage';
import { startBaseline } from '../peers/baseline';
import { checkLanded } from '../peers/peer';
import { startTrunkline } from '../peers/trunkline';
import { rounded, timeRatio, usageTable, type Figure, type Result } from '../report/result';
import type { Sizes } from '../sizes';
import { smallMonorepo } from './arena';
import { LonePair } from './lone';

const MEMORY_SAMPLES = 100;
const SAMPLES_IN_A_MEAN = 10;

/** Compares memory at the end with memory after `earlyShare` of the samples. Each is a mean of the samples just before. */
function describeMemory(samples: Usage[], landings: number, earlyShare: number, most: number): Omit<Result, 'samples'> {
  const shares = [earlyShare, (earlyShare + 1) / 2, 1];
  const meanTo = (share: number): Usage =>
    shareOf(samples.slice(0, Math.round(share * samples.length)).slice(-SAMPLES_IN_A_MEAN), SAMPLES_IN_A_MEAN);
  const after = (share: number): string => `after ${rounded(Math.round(landings * share))}`;
  const growth = (what: string, amountOf: (usage: Usage) => number): Figure => {
    const [early, late] = [amountOf(meanTo(earlyShare)), amountOf(meanTo(1))];
    const measure = `memory of ${what} ${after(1)} landings, against ${after(earlyShare)}`;
    const [measured, against] = [`${rounded(late)} MiB`, `${rounded(early)} MiB`];
    return { measure, measured, against, value: late / early, unit: '×', target: ['at most', most] };
  };
  const columns = Object.fromEntries(shares.map((share) => [after(share), meanTo(share)]));
  return {
    figures: [growth('the server process', (usage) => usage[SERVER] ?? NaN), growth('it and its services', whole)],
    tables: [usageTable(`MiB of memory over ${rounded(landings)} landings`, columns)],
  };
}

function describeCeiling(senders: number, count: number, tookMs: number, metrics: Usage): Figure[] {
  const rowsInARound = metric(metrics, 'round_rows_sum') / metric(metrics, 'round_rows_count');
  const lockedShare = (1000 * metric(metrics, 'lock_hold_seconds_sum')) / tookMs;
  return [
    {
      measure: `landings with no git clients, from ${senders} senders`,
      measured: `${rounded(rowsInARound)} in a round, lock held ${Math.round(100 * lockedShare)}% of the time`,
      value: (1000 * count) / tookMs,
      unit: ' a second',
    },
  ];
}

/** One long run of prebuilt pushes shows the ceiling, and what past landings cost in time and in memory. */
export async function history({ landings, lonePushes, senders }: Sizes): Promise<Result> {
  const fixture = await smallMonorepo();
  const [trunkline, baseline] = [await startTrunkline(fixture), await startBaseline(fixture)];
  const { pid, server } = trunkline;
  const prebuilt = new PrebuiltPushes(server, senders);
  const memory: Usage[] = [];
  const sampleMemory = (): void => {
    if (prebuilt.marks.length % (landings / MEMORY_SAMPLES) === 0) memory.push(memoryUsage(pid));
  };

  const [first, rest] = [landings / 10, landings - landings / 10];
  await prebuilt.land(first, sampleMemory);
  const pair = await LonePair.clone(trunkline, baseline, lonePushes);
  const [early, baselineEarly] = await pair.time();
  const before = { metrics: await readMetrics(server.url), cpu: cpuUsage(pid, []) };
  const tookMs = await prebuilt.land(rest, sampleMemory);
  const cpuMs = shareOf([difference(cpuUsage(pid, []), before.cpu)], rest);
  const metrics = difference(await readMetrics(server.url), before.metrics);
  await pair.warmUp();
  const [late, baselineLate] = await pair.time();
  await checkLanded(baseline, pair.pushers[1].marks);
  await checkLanded(trunkline, [...prebuilt.marks, ...pair.pushers[0].marks]);

  const { figures, tables = [] } = describeMemory(memory, landings, 0.2, 1.2);
  return {
    figures: [
      timeRatio(
        `a lone push after ${rounded(landings)} landings, against after ${rounded(first)}`,
        spread(late),
        spread(early),
        1.2,
      ),
      timeRatio("the machine's drift: the baseline at those two moments", spread(baselineLate), spread(baselineEarly)),
      ...figures,
      ...describeCeiling(senders, rest, tookMs, metrics),
    ],
    tables: [...tables, usageTable('Milliseconds of CPU for each landing with no git clients', { Trunkline: cpuMs })],
    samples: { early, late, baselineEarly, baselineLate, memory, cpuMs, metrics },
  };
}

/** Three times as many landings as `history`, to see whether memory levels off. */
export async function endurance({ landings, senders }: Sizes): Promise<Result> {
  const trunkline = await startTrunkline(await smallMonorepo());
  const prebuilt = new PrebuiltPushes(trunkline.server, senders);
  const memory: Usage[] = [];
  await prebuilt.land(3 * landings, () => {
    if (prebuilt.marks.length % (landings / MEMORY_SAMPLES) === 0) memory.push(memoryUsage(trunkline.pid));
  });
  await checkLanded(trunkline, prebuilt.marks);
  return { ...describeMemory(memory, 3 * landings, 1 / 3, 1.05), samples: { memory } };
}
