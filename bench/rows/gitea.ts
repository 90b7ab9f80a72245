import { giteaVersion, startGitea } from '../peers/gitea';
import type { Result } from '../report/result';
import type { Arena } from './arena';
import { lonePush } from './lone';
import { ownDirectories } from './rate';

/** The second peer, which has no targets. */
export async function againstGitea(arena: Arena): Promise<Result> {
  const version = await giteaVersion();
  if (!version) throw new Error('gitea is not on PATH. conda-forge has it: micromamba install -c conda-forge gitea');
  const rival = { ...(await startGitea(arena.fixture)), name: `Gitea ${version}` };
  const lone = await lonePush({ ...arena, rival, sizes: { ...arena.sizes, lonePushes: arena.sizes.clones } });
  const rate = await ownDirectories({ ...arena, rival }, 16);
  return {
    figures: [...lone.figures, ...rate.figures].map((figure) => ({ ...figure, target: undefined })),
    samples: { lone: lone.samples, rate: rate.samples },
  };
}
