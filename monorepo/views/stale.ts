import type { Oid } from '../../core/oid';
import { namesOf, ROOT } from '../../core/paths';
import { appendAudit, SERVER_ACTOR } from '../../db/journal';
import type { Tx } from '../../db/sql';
import { saveMoves, type View } from '../../db/views';
import type { ObjectReader } from '../../git/object';
import { subtreeAt } from '../../git/tree-paths';

/** I3: a view's tree is the root's subtree at its path, and the empty tree if there is none. */
export async function isStale(objects: ObjectReader, rootTree: Oid, { path, tree }: View): Promise<boolean> {
  return path !== ROOT && (await subtreeAt(objects, rootTree, namesOf(path))) !== tree;
}

/** Turns the stale ones among these views into tombstones, and gives them. The caller holds the write lock. */
export async function buryStale(tx: Tx, objects: ObjectReader, rootTree: Oid, views: View[]): Promise<View[]> {
  const stale: View[] = [];
  for (const view of views) if (await isStale(objects, rootTree, view)) stale.push(view);
  await saveMoves(
    tx,
    stale.map((view) => ({ path: view.path, from: view, reason: 'stale' })),
  );
  await appendAudit(
    tx,
    stale.map(({ path, commit }) => ({ actor: SERVER_ACTOR, action: 'view.repaired', path, detail: { commit } })),
  );
  return stale;
}
