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
  { state, path, finishedAt }: Operation,
): Promise<boolean> {
  if (state !== 'done' || !finishedAt || (await wasRemovedSince(db, path, finishedAt))) return false;
  if (await findView(db, path)) return true;
  return (await subtreeAt(store, (await readRoot(db)).tree, namesOf(path))) !== EMPTY_TREE;
}
