import { projectPath } from '../load/fixtures';
import { ownDirectory, Pusher } from '../load/pusher';
import { spread, warmThenAlternate } from '../measure/samples';
import { checkLanded } from '../peers/peer';
import { startTrunkline } from '../peers/trunkline';
import { timeRatio, type Result } from '../report/result';
import type { Sizes } from '../sizes';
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
