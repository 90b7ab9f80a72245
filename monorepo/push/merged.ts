import type { Oid } from '../../core/oid';
import type { RepoPath } from '../../core/paths';
import { findLanded, insertMerged } from '../../db/proposals/lineage';
import { rowsOf, type Fact, type Landing } from '../queue/round';

/** By `keyOf`: the commit on the view's first-parent line that each came with. */
type LandedSince = Map<string, Oid>;

export const keyOf = (path: RepoPath, commit: Oid): string => commit + path;

/** Which commits of the round's proposals have landed while they waited. */
export const landedSince: Fact<LandedSince> = async (tx, rows) => {
  const wanted = rowsOf('merge', rows).flatMap(({ path, change: { lineage, head } }) =>
    [...new Set([...lineage.commits, head])].map((commit) => ({ path, commit, from: lineage.anchor })),
  );
  const found = wanted.length > 0 ? await findLanded(tx, wanted) : [];
  return new Map(found.map(({ path, commit, via }) => [keyOf(path, commit), via]));
};

/** Records that these commits entered the row's view with `via`, a squash or a merge. */
export async function noteMerged(landing: Landing, commits: Oid[], via: Oid): Promise<void> {
  const { path } = landing.row;
  const landed = await landing.fact(landedSince);
  for (const commit of commits) landed.set(keyOf(path, commit), via);
  landing.undo.push(() => commits.forEach((commit) => landed.delete(keyOf(path, commit))));
  landing.writes.push(() => insertMerged(landing.tx, path, commits, via));
}
