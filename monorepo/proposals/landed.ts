import type { Oid } from '../../core/oid';
import type { RepoPath } from '../../core/paths';
import { findAnchors, findLanded, insertMerged } from '../../db/lineage';
import { readCommit } from '../../git/commit';
import type { Fact, Landing } from '../queue/round';
import { mergeRowsOf, type MergeChange } from './change';
import type { Lineage } from './lineage';

/** By `keyOf`: the commit on the view's first-parent line that each came with. */
type LandedSince = Map<string, Oid>;

const keyOf = (path: RepoPath, commit: Oid): string => commit + path;

/** Which commits of the round's proposals have landed while they waited. */
export const landedSince: Fact<LandedSince> = async (tx, rows) => {
  const wanted = mergeRowsOf(rows).flatMap(({ path, change: { lineage, head } }) =>
    [...new Set([...lineage.commits, head])].map((commit) => ({ path, commit, from: lineage.anchor })),
  );
  const found = wanted.length > 0 ? await findLanded(tx, wanted) : [];
  return new Map(found.map(({ path, commit, via }) => [keyOf(path, commit), via]));
};

export const anchors: Fact<Map<RepoPath, number>> = async (tx, rows) => {
  const found = await findAnchors(tx, [...new Set(mergeRowsOf(rows).map(({ path }) => path))]);
  return new Map(found.map(({ path, anchor }) => [path, anchor]));
};

/** Records that these commits entered the row's view with `via`, a squash or a merge. */
export async function noteMerged(landing: Landing, commits: Oid[], via: Oid): Promise<void> {
  const { path } = landing.row;
  const landed = await landing.fact(landedSince);
  for (const commit of commits) landed.set(keyOf(path, commit), via);
  landing.writes.push(() => insertMerged(landing.tx, path, commits, via));
}

/** The row's lineage as it is now, and what its head landed with if it has. Undefined if it must be traced afresh. */
export async function presentLineage(landing: Landing<MergeChange>): Promise<(Lineage & { via?: Oid }) | undefined> {
  const { path, change } = landing.row;
  const { lineage } = change;
  const moves = landing.ledger.moves.filter((move) => move.path === path);
  if (moves.some(({ from, reason }) => !from || reason !== 'landed')) return undefined;
  if ((await landing.fact(anchors)).get(path) !== lineage.anchor) return undefined;

  const landed = await landing.fact(landedSince);
  const viaOf = (commit: Oid): Oid | undefined =>
    landed.get(keyOf(path, commit)) ?? moves.find(({ to }) => to?.commit === commit)?.to?.commit;
  const commits = lineage.commits.filter((commit) => !viaOf(commit));
  if (commits.length === 0) return { ...lineage, commits, via: viaOf(change.head) };
  if (commits.length === lineage.commits.length) return lineage;

  const boundary = new Set<Oid>();
  for (const commit of commits) {
    for (const parent of (await readCommit(landing.drafts, commit)).parents) boundary.add(parent);
  }
  for (const commit of commits) boundary.delete(commit);
  return boundary.size === 1 ? { ...lineage, commits, base: [...boundary][0] } : undefined;
}
