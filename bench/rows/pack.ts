import { buildRepository, type Files } from '../load/fixtures';
import { range, timeMs } from '../measure/samples';
import { memoryUsage, whole } from '../measure/usage';
import { tipAt } from '../peers/peer';
import { startTrunkline } from '../peers/trunkline';
import { rounded, type Figure, type Result } from '../report/result';
import type { Sizes } from '../sizes';
import { Random, run, scratch } from '../support';
import { smallMonorepo } from './arena';

const SAMPLE_MS = 100;

/** Bytes that do not compress: a quarter of them in one file, and the rest in 768. */
function* largeFiles({ packBytes }: Sizes): Files {
  const random = new Random('pack');
  yield ['large.bin', random.bytes(packBytes / 4)];
  for (const index of range(768)) yield [`part-${index}.bin`, random.bytes(packBytes / 1024)];
}

async function extraMemory(measure: string, server: number, work: () => Promise<unknown>): Promise<Figure> {
  const before = whole(memoryUsage(server));
  let peak = before;
  const sampler = setInterval(() => (peak = Math.max(peak, whole(memoryUsage(server)))), SAMPLE_MS);
  const tookMs = await timeMs(work).finally(() => clearInterval(sampler));
  return {
    measure,
    measured: `${rounded(peak)} MiB at most, over ${rounded(tookMs / 1000)} s`,
    against: `${rounded(before)} MiB before`,
    value: peak - before,
    unit: ' MiB',
    target: ['under', 150],
  };
}

export async function largePack(sizes: Sizes): Promise<Result> {
  const cwd = await buildRepository([largeFiles(sizes)], '-c', 'core.compression=0', '-c', 'pack.depth=0');
  const { server, pid } = await startTrunkline(await smallMonorepo());
  const [url, copy] = [server.gitUrl('/large'), scratch('copy')];
  const measure = `the server's extra memory while a pack of ${rounded(sizes.packBytes / 1024 ** 2)} MiB`;
  const figures = [
    await extraMemory(`${measure} goes in`, pid, () => run('git', ['push', '--quiet', url, 'main'], { cwd })),
    await extraMemory(`${measure} goes out`, pid, () => run('git', ['clone', '--quiet', '--bare', url, copy])),
  ];
  if ((await tipAt(copy)) !== (await tipAt(cwd))) throw new Error('The clone is not what was pushed');
  return { figures, samples: {} };
}
