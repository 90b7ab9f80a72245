import { BranchRules } from '../../core/branches';
import { ancestorsOf, type RepoPath } from '../../core/paths';
import { findCurrentPolicies } from '../../db/policy';
import type { Db } from '../../db/sql';

export async function findBranchRules(db: Db, path: RepoPath): Promise<BranchRules> {
  return new BranchRules(await findCurrentPolicies(db, [...ancestorsOf(path), path]));
}
