import { buildRepository, fileName, projectFiles, type Files } from '../load/fixtures';
import { ownDirectory, Pusher, whilePushing, type Landing } from '../load/pusher';
import { range, timeMs } from '../measure/samples';
import { checkLanded, tipAt } from '../peers/peer';
import { startTrunkline } from '../peers/trunkline';
import { rounded, type Result } from '../report/result';
import type { Sizes } from '../sizes';
import { Agent, scratch, until } from '../support';

/** So few commits change the quiet directory that finding them all takes a walk through the whole history. */
const QUIET_COMMITS = 100;

function* longHistory(commits: number): Generator<Files> {
  yield projectFiles(1, 1);
  for (const index of range(commits)) {
    const directory = index % (commits / QUIET_COMMITS) === 0 ? 'quiet' : `busy/part-${index % 10}`;
    yield [[`${directory}/${fileName(index % 7)}`, `${index}\n`]];
  }
}

export async function deepHistory({ deepCommits }: Sizes): Promise<Result> {
  const trunkline = await startTrunkline(await buildRepository(longHistory(deepCommits)));
  const url = trunkline.server.gitUrl('/quiet');
  const pusher = await Pusher.clone(trunkline, ownDirectory(0));
  let meanwhile: Landing[] = [];
  const tookMs = await whilePushing([pusher], async (landings) => {
    await until('the agent is landing', () => landings.length >= 3);
    const before = landings.length;
    const openingMs = await timeMs(() => tipAt(url));
    // The push that is under way may be one that the opening held up.
    const during = landings.length;
    await until('the agent lands again', () => landings.length > during);
    meanwhile = landings.slice(before);
    return openingMs;
  });
  const kept = Number(await (await Agent.clone(url, scratch('quiet'), 'reader')).git('rev-list', '--count', 'HEAD'));
  if (kept !== QUIET_COMMITS) throw new Error(`The directory has ${kept} of its ${QUIET_COMMITS} commits`);
  await checkLanded(trunkline, pusher.marks);

  const slowestMs = Math.max(...meanwhile.map((landing) => landing.tookMs));
  return {
    figures: [
      {
        measure: `opening a directory behind ${rounded(deepCommits)} commits`,
        measured: `${meanwhile.length} pushes landed meanwhile, the slowest in ${rounded(slowestMs)} ms`,
        value: tookMs / 1000,
        unit: ' s',
        target: ['under', 10],
      },
    ],
    samples: { tookMs, meanwhile },
  };
}
