import { EMPTY_TREE, ZERO, type Oid } from '../../core/oid';
import { namesOf, ROOT, type RepoPath } from '../../core/paths';
import { appendAudit, SERVER_ACTOR } from '../../db/journal';
import { takeWriteLock } from '../../db/locks';
import { deleteRedirect } from '../../db/moves/redirects';
import { transaction } from '../../db/pool';
import type { Tx } from '../../db/sql';
import { deleteTombstone, saveMoves, type View } from '../../db/views';
import type { ObjectReader } from '../../git/object';
import { subtreeAt } from '../../git/tree-paths';
import type { Monorepo } from '../monorepo';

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

/** Lets a directory start a new history. Gives the tombstone that was there, if there was one. */
export function dropTombstone({ db }: Monorepo, path: RepoPath, actor: string): Promise<View | undefined> {
  return transaction(db, async (tx) => {
    await takeWriteLock(tx);
    const dropped = await deleteTombstone(tx, path);
    if (dropped)
      await appendAudit(tx, [{ actor, action: 'tombstone.dropped', path, detail: { commit: dropped.commit } }]);
    return dropped;
  });
}

/** Lets a directory start afresh where one has moved away. Gives an empty view, if one has. */
export function dropRedirect({ db }: Monorepo, path: RepoPath, actor: string): Promise<View | undefined> {
  return transaction(db, async (tx) => {
    await takeWriteLock(tx);
    if (!(await deleteRedirect(tx, path))) return undefined;
    await appendAudit(tx, [{ actor, action: 'redirect.dropped', path }]);
    return { path, commit: ZERO, tree: EMPTY_TREE };
  });
}
