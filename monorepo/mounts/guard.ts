import { readOnly } from '../../core/mount-rules';
import type { Oid } from '../../core/oid';
import { covers, namesOf, type RepoPath } from '../../core/paths';
import type { Refusal } from '../../core/refusal';
import { findMountsAround } from '../../db/mounts';
import { subtreeAt } from '../../git/tree-paths';
import type { Landing } from '../queue/round';

/** Refuses a candidate root that changes what lies inside a mount, unless the row is that mount's own. */
export async function guardMounts(landing: Landing, rootTree: Oid): Promise<Refusal | undefined> {
  const { repo, row, drafts, ledger, tx } = landing;
  const { importDir } = repo.settings;
  const changes = async (path: RepoPath): Promise<boolean> =>
    (await subtreeAt(drafts, ledger.root.tree, namesOf(path))) !== (await subtreeAt(drafts, rootTree, namesOf(path)));

  // Nearly every landing is cleared here, with no query.
  const inReach = covers(row.path, importDir) || covers(importDir, row.path);
  if (row.change.type === 'mount' || !inReach || !(await changes(importDir))) return undefined;
  for (const { path } of await findMountsAround(tx, row.path)) if (await changes(path)) return readOnly(path);
  return undefined;
}
