import { EMPTY_TREE, type Oid } from '../core/oid';
import type { ByteString } from '../core/text';
import type { Drafts, ObjectReader } from './object';
import {
  diffEntries,
  findEntry,
  kindOf,
  readTree,
  TREE_MODE,
  treeIdOf,
  withEntry,
  type EntryChange,
  type Tree,
  type TreeEntry,
} from './tree';

/** One changed file, symlink or submodule. */
export interface FileChange {
  path: ByteString;
  before?: TreeEntry;
  after?: TreeEntry;
}

export async function entryAt(objects: ObjectReader, root: Oid, names: ByteString[]): Promise<TreeEntry | undefined> {
  let entry: TreeEntry | undefined = { mode: TREE_MODE, name: '', id: root };
  for (const name of names) entry = findEntry(await readTree(objects, treeIdOf(entry)), name);
  return entry;
}

/** The empty tree if there is no directory there. */
export async function subtreeAt(objects: ObjectReader, root: Oid, names: ByteString[]): Promise<Oid> {
  return treeIdOf(await entryAt(objects, root, names));
}

export function addTree(drafts: Drafts, tree: Tree): Oid {
  return tree === '' ? EMPTY_TREE : drafts.add('tree', Buffer.from(tree, 'latin1'));
}

/**
 * Puts `subtree` at a path, making missing parents and removing those it leaves empty.
 * Gives the new root, or undefined if a file lies at or above the path.
 */
export async function graft(drafts: Drafts, root: Oid, names: ByteString[], subtree: Oid): Promise<Oid | undefined> {
  const [name, ...below] = names;
  if (name === undefined) return subtree;
  const tree = await readTree(drafts, root);
  const entry = findEntry(tree, name);
  if (entry && kindOf(entry) !== 'tree') return undefined;
  const child = await graft(drafts, treeIdOf(entry), below, subtree);
  if (child === undefined) return undefined;
  if (child === treeIdOf(entry)) return root;
  return addTree(drafts, withEntry(tree, name, child === EMPTY_TREE ? undefined : { mode: TREE_MODE, id: child }));
}

export async function diffTrees(objects: ObjectReader, before: Oid, after: Oid): Promise<EntryChange[]> {
  if (before === after) return [];
  return diffEntries(...(await Promise.all([readTree(objects, before), readTree(objects, after)])));
}

/** Every file that differs, as `/dir/name`. It expands each path, so check the change's size first. */
export async function* changedFiles(
  objects: ObjectReader,
  before: Oid,
  after: Oid,
  prefix: ByteString = '',
): AsyncGenerator<FileChange> {
  const asFile = (entry?: TreeEntry): TreeEntry | undefined => (entry && kindOf(entry) !== 'tree' ? entry : undefined);
  for (const change of await diffTrees(objects, before, after)) {
    const file = { path: `${prefix}/${change.name}`, before: asFile(change.before), after: asFile(change.after) };
    if (file.before ?? file.after) yield file;
    yield* changedFiles(objects, treeIdOf(change.before), treeIdOf(change.after), file.path);
  }
}
