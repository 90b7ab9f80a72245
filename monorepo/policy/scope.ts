import type { Oid } from '../../core/oid';
import { childOf, covers, type RepoPath } from '../../core/paths';
import { fromBytes, printable, toBytes } from '../../core/text';
import { treesOfCommit } from '../../git/commit';
import type { ObjectReader } from '../../git/object';
import { treeIdOf } from '../../git/tree';
import { changesFile, diffFromAll } from '../../git/tree-paths';

/** Something that changed in a directory and lies outside all these scopes. It never enters a tree inside one. */
export function changeOutside(
  objects: ObjectReader,
  scopes: RepoPath[],
  directory: RepoPath,
  before: Oid,
  after: Oid,
): Promise<string | undefined> {
  return firstOutside(objects, scopes, directory, [before], after);
}

/** The first of a directory's commits that changes something outside these scopes, even if a later one undoes it. */
export async function commitOutside(
  objects: ObjectReader,
  scopes: RepoPath[],
  directory: RepoPath,
  commits: Oid[],
): Promise<{ commit: Oid; path: string } | undefined> {
  if (scopes.some((scope) => covers(scope, directory))) return undefined;
  for (const commit of commits) {
    const { parents, tree } = await treesOfCommit(objects, commit);
    const path = await firstOutside(objects, scopes, directory, parents, tree);
    if (path) return { commit, path };
  }
  return undefined;
}

async function firstOutside(
  objects: ObjectReader,
  scopes: RepoPath[],
  directory: RepoPath,
  before: Oid[],
  after: Oid,
): Promise<string | undefined> {
  if (scopes.some((scope) => covers(scope, directory))) return undefined;
  for (const change of await diffFromAll(objects, before, after)) {
    const child = childOf(directory, fromBytes(change.name));
    // A name that is not UTF-8 may decode to the name of a scope.
    const isText = toBytes(fromBytes(change.name)) === change.name;
    if (isText && scopes.includes(child)) continue;
    // A merge can join two parents' changes in a directory, and add none of its own.
    const isJoined = before.length > 1 && !changesFile(change);
    if (changesFile(change) || (!isJoined && (!isText || !scopes.some((scope) => covers(child, scope))))) {
      return childOf(directory, printable(change.name));
    }
    const inside = isText ? scopes : [];
    const found = await firstOutside(objects, inside, child, change.before.map(treeIdOf), treeIdOf(change.after));
    if (found) return found;
  }
  return undefined;
}
