import { randomUUID } from 'node:crypto';
import { buildRepository, fileName, projectFiles, projectPath, type Files } from '../load/fixtures';
import { PrebuiltPushes } from '../load/prebuilt';
import { ownDirectory, Pusher, whilePushing } from '../load/pusher';
import { range, spread, timeMs, warmThenAlternate } from '../measure/samples';
import { checkLanded } from '../peers/peer';
import { startTrunkline } from '../peers/trunkline';
import { rounded, timeRatio, type Result } from '../report/result';
import type { Sizes } from '../sizes';
import { until } from '../support';
import { smallMonorepo, warmUp } from './arena';

/** Two directories of one server take turns. Only the first denies secrets. */
export async function denyingSecrets(sizes: Sizes): Promise<Result> {
  const trunkline = await startTrunkline(await smallMonorepo());
  await warmUp(trunkline, sizes);
  await trunkline.server.api('PUT', `/policies?path=${projectPath(0)}`, { denySecrets: true });
  const guarded = await Pusher.clone(trunkline, ownDirectory(0));
  const plain = await Pusher.clone(trunkline, ownDirectory(1));
  const [searched, unsearched] = await warmThenAlternate(
    sizes.lonePushes,
    () => guarded.pushAlone(),
    () => plain.pushAlone(),
  );
  await checkLanded(trunkline, [...guarded.marks, ...plain.marks]);
  return {
    figures: [
      timeRatio('a small push under denySecrets, against no policy', spread(searched), spread(unsearched), 1.1),
    ],
    samples: { searched, unsearched },
  };
}

const [PROJECTS, FILES_IN_EACH] = [100, 100];

function* scatteredHistory(commits: number): Generator<Files> {
  yield projectFiles(PROJECTS, FILES_IN_EACH);
  for (const index of range(commits - 1)) {
    yield [[`${projectPath(index % PROJECTS).slice(1)}/${fileName(index % 97)}`, `${index}\n`]];
  }
}

export async function purging({ purge: { commits, landings }, senders }: Sizes): Promise<Result> {
  const trunkline = await startTrunkline(await buildRepository(scatteredHistory(commits - landings)));
  const { server } = trunkline;
  const text = randomUUID();
  const author = { name: 'Leaker', email: 'leaker@example.com' };
  await server.api('POST', '/commits', {
    path: projectPath(1),
    message: 'Leak',
    author,
    files: [{ path: '.env', content: text }],
  });
  await new PrebuiltPushes(server, senders).land(landings);
  await server.api('POST', '/repack');

  const pusher = await Pusher.clone(trunkline, ownDirectory(0));
  let report = { commits: 0, heldWritesMs: NaN };
  const { tookMs, pushes } = await whilePushing([pusher], async (pushes) => {
    await until('the agent is landing', () => pushes.length >= 3);
    const tookMs = await timeMs(async () => (report = await server.api('POST', '/purge', { text, dryRun: false })));
    return { tookMs, pushes };
  });
  if (report.commits < landings) throw new Error(`The purge rewrote only ${report.commits} commits`);
  if (pusher.refusals.length > 0) throw new Error(`A push was refused: ${pusher.refusals[0]}`);
  await checkLanded(trunkline, pusher.marks);

  const slowestMs = Math.max(...pushes.map((push) => push.tookMs));
  return {
    figures: [
      {
        measure: `the slowest push while a leak ${rounded(landings)} landings old is purged from ${rounded(commits)} commits`,
        measured: `writes waited ${rounded(report.heldWritesMs / 1000)} s of its ${rounded(tookMs / 1000)} s`,
        value: slowestMs / 1000,
        unit: ' s',
        target: ['under', 60],
      },
    ],
    samples: { tookMs, slowestMs, heldWritesMs: report.heldWritesMs, rewrittenCommits: report.commits },
  };
}
