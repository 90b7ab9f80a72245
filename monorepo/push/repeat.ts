import { EMPTY_TREE } from '../../core/oid';
import { namesOf } from '../../core/paths';
import type { Operation } from '../../db/operations';
import type { Db } from '../../db/sql';
import { findView, readRoot, wasRemovedSince } from '../../db/views';
import { subtreeAt } from '../../git/tree-paths';
import type { Monorepo } from '../monorepo';

/** A recorded success answers a repeat only while it is still true: the directory has not been deleted since. */
export async function landingStands(
  { store }: Monorepo,
  db: Db,
  { kind, path, verdict, finishedAt }: Operation,
): Promise<boolean> {
  if (verdict?.state !== 'done' || !finishedAt || (await wasRemovedSince(db, path, finishedAt))) return false;
  const view = await findView(db, path);
  // A directory that has been emptied since can take the same import again.
  if (view && (kind !== 'import' || view.commit === verdict.landedCommit)) return true;
  return (await subtreeAt(store, (await readRoot(db)).tree, namesOf(path))) !== EMPTY_TREE;
}
