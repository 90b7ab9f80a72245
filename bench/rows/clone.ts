import { shellWord } from '../../core/text';
import { readClone } from '../load/crowds';
import { buildRepository, fileName, sourceText, type Files } from '../load/fixtures';
import { marksOf, ownDirectory, Pusher, refusalsOf, whilePushing } from '../load/pusher';
import { Shell } from '../load/shell';
import { range, spread, timeMs, warmThenAlternate } from '../measure/samples';
import { cpuUsage, difference, whole } from '../measure/usage';
import { startBaseline } from '../peers/baseline';
import { checkLanded, tipAt, type Peer } from '../peers/peer';
import { importAt, startTrunkline } from '../peers/trunkline';
import { rounded, timeRatio, type Figure, type Result } from '../report/result';
import type { Sizes } from '../sizes';
import { Random, scratch, until } from '../support';
import type { Arena } from './arena';

const [FILES, COMMITS] = [1000, 500];

/** A directory `library` with a past: each commit after the first rewrites one file. */
function libraryRepository(): Promise<string> {
  const random = new Random('library');
  const file = (index: number): [string, string] => [
    `library/part-${index % 20}/${fileName(index)}`,
    sourceText(random, 100),
  ];
  const later = range(COMMITS - 1).map((): Files => [file(random.between(0, FILES - 1))]);
  return buildRepository([range(FILES).map(file), ...later]);
}

/** Times a clone with its checkout, then has git check that the clone is whole. */
export async function timeClone(shell: Shell, url: string): Promise<number> {
  await shell.run('rm -rf clone');
  const tookMs = await timeMs(() => shell.run(`git clone -q ${shellWord(url)} clone`));
  await shell.run('git -C clone fsck --connectivity-only HEAD');
  return tookMs;
}

export async function cloneDirectory({ sizes, trunkline }: Arena): Promise<Result> {
  await importAt(trunkline.server, '/cloned', await libraryRepository());
  const url = trunkline.server.gitUrl('/cloned/library');
  const [shell, copy] = [new Shell(scratch('clones')), scratch('copy')];
  await shell.run(`git clone -q --bare ${shellWord(url)} ${shellWord(copy)}`);
  const { rootUrl } = await startBaseline(copy);
  if ((await tipAt(url)) !== (await tipAt(rootUrl))) throw new Error('The two servers hold different histories');
  const [ours, theirs] = await warmThenAlternate(
    sizes.clones,
    () => timeClone(shell, url),
    () => timeClone(shell, rootUrl),
  );
  const measure = 'cloning a directory, against a repository of just that directory';
  return { figures: [timeRatio(measure, spread(ours), spread(theirs), 1)], samples: { ours, theirs } };
}

/** No server has been asked for this clone before. */
export async function cloneTogether({ crowd }: Sizes): Promise<Result> {
  const random = new Random('together');
  const files = range(FILES).map((index): [string, Buffer] => [fileName(index), random.bytes(crowd.packBytes / FILES)]);
  const fixture = await buildRepository([files]);
  const cpuMs = async ({ pid, rootUrl, base }: Peer): Promise<number> => {
    const before = cpuUsage(pid, []);
    await Promise.all(range(crowd.clones).map(() => readClone(rootUrl, base)));
    return whole(difference(cpuUsage(pid, []), before));
  };
  const [trunkline, baseline] = [await startTrunkline(fixture), await startBaseline(fixture)];
  await trunkline.server.cli('repack');
  const [ours, theirs] = [await cpuMs(trunkline), await cpuMs(baseline)];
  const figure: Figure = {
    measure: `the server's CPU for ${crowd.clones} clones at once of ${crowd.packBytes / 1e6} MB`,
    measured: `${rounded(ours)} ms`,
    against: `${rounded(theirs)} ms on ${baseline.name}`,
    value: ours / theirs,
    unit: '×',
    target: ['at most', 0.333],
  };
  return { figures: [figure], samples: { ours, theirs } };
}

/** The directory has no view yet, and ten of the agents are landing inside it. */
export async function coldClone({ trunkline }: Arena): Promise<Result> {
  const pushers = await Pusher.cloneMany(trunkline, 64, ownDirectory);
  const shell = new Shell(scratch('clones'));
  const tookMs = await whilePushing(pushers, async (landings) => {
    await until('the agents are landing', () => landings.length >= pushers.length);
    return timeClone(shell, trunkline.server.gitUrl('/area-1'));
  });
  await checkLanded(trunkline, marksOf(pushers));
  return {
    figures: [
      { measure: 'the first clone of a directory while 64 agents push', value: tookMs / 1000, unit: ' s' },
      { measure: 'pushes refused', value: refusalsOf(pushers).length, unit: '', target: ['at most', 0] },
    ],
    samples: { tookMs },
  };
}
