import { EMPTY_TREE, type Oid } from '../core/oid';
import { ancestorsOf, childOf, type RepoPath } from '../core/paths';
import { toBytes, type ByteString } from '../core/text';
import { breathe } from '../runtime/breathe';
import type { Drafts, ObjectReader } from './object';
import {
  diffEntries,
  diffInBatches,
  findEntry,
  kindOf,
  readTree,
  TREE_MODE,
  treeIdOf,
  withEntry,
  type EntryChange,
  type NameFilter,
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

export async function diffTrees(
  objects: ObjectReader,
  before: Oid,
  after: Oid,
  wanted?: NameFilter,
): Promise<EntryChange[]> {
  if (before === after) return [];
  return diffEntries(...(await Promise.all([readTree(objects, before), readTree(objects, after)])), wanted);
}

/** Like `diffTrees`, one change at a time. It reads a batch ahead, so the trees are let go as early as can be. */
export async function* eachChange(objects: ObjectReader, before: Oid, after: Oid): AsyncGenerator<EntryChange, void> {
  if (before === after) return;
  const batches = diffInBatches(...(await Promise.all([readTree(objects, before), readTree(objects, after)])));
  for (let batch = await batches.next(), ahead; !batch.done; batch = ahead) {
    ahead = await batches.next();
    yield* batch.value;
  }
}

/** An entry that differs from its counterpart in each of several trees. */
export interface Difference {
  name: ByteString;
  before: (TreeEntry | undefined)[];
  after?: TreeEntry;
}

const asFile = (entry?: TreeEntry): TreeEntry | undefined => (entry && kindOf(entry) !== 'tree' ? entry : undefined);

/** Whether a file, symlink or submodule was written or removed, whatever happened to a directory of that name. */
export function changesFile({ before, after }: Difference): boolean {
  return asFile(after) !== undefined || before.every(asFile);
}

/** Like `diffTrees`, for a commit with any number of parents: what a merge takes from one of them is no change. */
export async function diffFromAll(
  objects: ObjectReader,
  before: Oid[],
  after: Oid,
  wanted?: NameFilter,
): Promise<Difference[]> {
  if (before.includes(after)) return [];
  let found: Map<ByteString, Difference> | undefined;
  for (const tree of before) {
    const kept = new Map<ByteString, Difference>();
    for (const change of await diffTrees(objects, tree, after, wanted)) {
      const earlier = found ? found.get(change.name)?.before : [];
      if (earlier) kept.set(change.name, { ...change, before: [...earlier, change.before] });
      if (kept.size % 512 === 0) await breathe();
    }
    found = kept;
  }
  return [...(found?.values() ?? [])];
}

/** Those of `paths` that changed below a directory. It enters only trees that changed and lead to one of them. */
export async function changesAt(
  objects: ObjectReader,
  directory: RepoPath,
  before: Oid[],
  after: Oid,
  paths: RepoPath[],
): Promise<Map<RepoPath, Difference>> {
  const changes = new Map<RepoPath, Difference>();
  const wanted = new Set(paths);
  const onTheWay = new Set(paths.flatMap(ancestorsOf));
  // Names are compared as bytes: one that is not UTF-8 may decode to the name of another.
  const byBytes = new Map([...wanted, ...onTheWay].map((path) => [toBytes(path), path]));

  async function enter(parent: RepoPath, old: Oid[], fresh: Oid): Promise<void> {
    if (!onTheWay.has(parent)) return;
    const prefix = toBytes(childOf(parent, ''));
    for (const change of await diffFromAll(objects, old, fresh, (name) => byBytes.has(prefix + name))) {
      const path = byBytes.get(prefix + change.name) as RepoPath;
      if (wanted.has(path)) changes.set(path, change);
      await enter(path, change.before.map(treeIdOf), treeIdOf(change.after));
    }
  }
  await enter(directory, before, after);
  return changes;
}

/** Every file that differs, as `/dir/name`. It lists each path, so it is never for use under the write lock. */
export async function* changedFiles(
  objects: ObjectReader,
  before: Oid,
  after: Oid,
  prefix: ByteString = '',
): AsyncGenerator<FileChange> {
  // A stack, since nested generators would hand each file up through every directory above it.
  const open: { path: ByteString; pair: string; countBefore: number; rest: AsyncGenerator<EntryChange, void> }[] = [];
  /** Pairs of trees that differ only in empty directories. */
  const fileless = new Set<string>();
  let count = 0;
  const enter = async (path: ByteString, old: Oid, fresh: Oid): Promise<void> => {
    const pair = old + fresh;
    if (old === fresh || fileless.has(pair)) return breathe();
    open.push({ path, pair, countBefore: count, rest: eachChange(objects, old, fresh) });
  };

  await enter(prefix, before, after);
  for (let directory; (directory = open.at(-1));) {
    const { value: change } = await directory.rest.next();
    if (!change) {
      if (count === directory.countBefore) fileless.add(directory.pair);
      open.pop();
      continue;
    }
    const file = {
      path: `${directory.path}/${change.name}`,
      before: asFile(change.before),
      after: asFile(change.after),
    };
    if (file.before ?? file.after) {
      count++;
      yield file;
    }
    await enter(file.path, treeIdOf(change.before), treeIdOf(change.after));
  }
}
