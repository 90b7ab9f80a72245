import { Turns } from '../../runtime/turns';
import { buildRepository, projectFiles, projectPath } from '../load/fixtures';
import { range, spread } from '../measure/samples';
import { startTrunkline, type TrunklinePeer } from '../peers/trunkline';
import { rounded, timeRatio, type Result } from '../report/result';
import type { Sizes } from '../sizes';
import { warmUp } from './arena';
import { LonePair } from './lone';

const FILES_IN_A_VIEW = 100;

/** Asking for a directory's refs makes its view. */
export async function startWithViews(views: number, filesInEach = FILES_IN_A_VIEW): Promise<TrunklinePeer> {
  const peer = await startTrunkline(await buildRepository([projectFiles(views, filesInEach)]));
  const { url, token } = peer.server;
  const open = async (path: string): Promise<void> => {
    const headers = { Authorization: `Bearer ${token}` };
    const refs = await (await fetch(`${url}${path}.git/info/refs?service=git-upload-pack`, { headers })).text();
    if (!refs.includes(' refs/heads/main')) throw new Error(`${path} got no view: ${refs}`);
  };
  const turns = new Turns({ name: 'first views', atOnce: 4 });
  await Promise.all(range(views).map((index) => turns.run(() => open(projectPath(index)))));
  return peer;
}

export async function scale(sizes: Sizes): Promise<Result> {
  const [large, small] = await Promise.all([startWithViews(10 * sizes.views), startWithViews(sizes.views)]);
  await Promise.all([warmUp(large, sizes), warmUp(small, sizes)]);
  const pair = await LonePair.clone(large, small, sizes.lonePushes);
  const [onLarge, onSmall] = await pair.time();
  await pair.check();
  const size = `${rounded(10 * sizes.views * FILES_IN_A_VIEW)} files and ${rounded(10 * sizes.views)} views`;
  return {
    figures: [timeRatio(`a lone push at ${size}, against a tenth of each`, spread(onLarge), spread(onSmall), 1.2)],
    samples: { onLarge, onSmall },
  };
}
