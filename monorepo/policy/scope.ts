import type { Oid } from '../../core/oid';
import { childOf, covers, type RepoPath } from '../../core/paths';
import { fromBytes, printable, toBytes } from '../../core/text';
import type { ObjectReader } from '../../git/object';
import { kindOf, treeIdOf } from '../../git/tree';
import { diffTrees } from '../../git/tree-paths';

/** Something that changed in a directory and lies outside all these scopes. It never enters a tree inside one. */
export async function changeOutside(
  objects: ObjectReader,
  scopes: RepoPath[],
  directory: RepoPath,
  before: Oid,
  after: Oid,
): Promise<string | undefined> {
  if (scopes.some((scope) => covers(scope, directory))) return undefined;
  for (const change of await diffTrees(objects, before, after)) {
    const child = childOf(directory, fromBytes(change.name));
    // A name that is not UTF-8 may decode to the name of a scope.
    const isText = toBytes(fromBytes(change.name)) === change.name;
    if (isText && scopes.includes(child)) continue;
    const isFile = [change.before, change.after].some((entry) => entry && kindOf(entry) !== 'tree');
    if (isFile || !isText || !scopes.some((scope) => covers(child, scope))) {
      return childOf(directory, printable(change.name));
    }
    const found = await changeOutside(objects, scopes, child, treeIdOf(change.before), treeIdOf(change.after));
    if (found) return found;
  }
  return undefined;
}
