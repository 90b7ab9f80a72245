import { BranchRules } from '../../core/branches';
import type { Oid } from '../../core/oid';
import { ancestorsOf, ROOT, type RepoPath } from '../../core/paths';
import type { Change } from '../../core/queue';
import { refusal, type Refusal } from '../../core/refusal';
import { shellWord } from '../../core/text';
import { findMovedPolicies } from '../../db/branches';
import { findCurrentPolicies } from '../../db/policy';
import type { Db } from '../../db/sql';
import { changesAt } from '../../git/tree-paths';
import type { Landing } from '../queue/round';

export async function findBranchRules(db: Db, path: RepoPath): Promise<BranchRules> {
  return new BranchRules(await findCurrentPolicies(db, [...ancestorsOf(path), path]));
}

/** The protected branch that a row would move. */
export const branchOf = (change: Change): string | undefined => ('branch' in change ? change.branch : undefined);

/**
 * A move takes a directory's policies away, while a protected branch above it still has its files in the old place.
 * The refusal does not say where to, since a token that may not read there can be shown it.
 */
export async function guardOldPlaces(landing: Landing, rootTree: Oid): Promise<Refusal | undefined> {
  const { tx, row, drafts, ledger } = landing;
  const branch = branchOf(row.change);
  if (branch === undefined) return undefined;
  const places = (await findMovedPolicies(tx, row.path)).map(({ former }) => former);
  const changed = await changesAt(drafts, ROOT, [ledger.root.tree], rootTree, places);
  const bare = places.find((former) => changed.has(former));
  return (
    bare &&
    refusal(
      'POLICY_DENIED',
      `The policy of ${bare} has moved with its directory, so none would judge this change to ${branch}.`,
      `An admin can set one at the old place too: trunkline policy set ${shellWord(bare)} FILE`,
    )
  );
}
