import { EMPTY_TREE, type Oid } from '../core/oid';
import type { ByteString } from '../core/text';
import type { Drafts, ObjectReader } from './object';
import {
  encodeTree,
  entriesOf,
  kindOf,
  readTree,
  TREE_MODE,
  treeIdOf,
  withEntry,
  type EntryChange,
  type Tree,
  type TreeEntry,
} from './tree';
import { addTree, diffTrees } from './tree-paths';

export interface Sides {
  base: Oid;
  ours: Oid;
  theirs: Oid;
}

/** A change that stays inside a directory which is still there afterwards. */
function isWithin({ before, after }: EntryChange): boolean {
  return after !== undefined && kindOf(after) === 'tree' && (before === undefined || kindOf(before) === 'tree');
}

async function changesByName(objects: ObjectReader, before: Oid, after: Oid): Promise<Map<ByteString, EntryChange>> {
  return new Map((await diffTrees(objects, before, after)).map((change) => [change.name, change]));
}

/**
 * Merges two sides that changed different files, starting no process. Undefined means a clash, which only git can
 * judge: one file on both sides, even if they agree, or a directory that one side changed and the other removed.
 * A rename that mattered would show as one of those, so wherever this gives a tree, git gives the same.
 */
export async function mergeTrees(drafts: Drafts, { base, ours, theirs }: Sides): Promise<Oid | undefined> {
  if (ours === base) return theirs;
  if (theirs === base) return ours;
  const ourChanges = await changesByName(drafts, base, ours);
  const edits = new Map<ByteString, TreeEntry | undefined>();
  for (const change of await diffTrees(drafts, base, theirs)) {
    const { name } = change;
    const rival = ourChanges.get(name);
    if (!rival) {
      edits.set(name, change.after);
      continue;
    }
    if (!isWithin(change) || !isWithin(rival)) return undefined;
    const below = { base: treeIdOf(change.before), ours: treeIdOf(rival.after), theirs: treeIdOf(change.after) };
    const id = await mergeTrees(drafts, below);
    if (id === undefined) return undefined;
    edits.set(name, id === EMPTY_TREE ? undefined : { mode: TREE_MODE, name, id });
  }
  return addTree(drafts, withEntries(await readTree(drafts, ours), edits));
}

/** Whether two changes, each from one tree to another, would clash. They need not start from the same tree. */
export async function changesClash(objects: ObjectReader, one: [Oid, Oid], other: [Oid, Oid]): Promise<boolean> {
  if (one[0] === one[1] || other[0] === other[1]) return false;
  const rivals = await changesByName(objects, ...other);
  const below = ({ before, after }: EntryChange): [Oid, Oid] => [treeIdOf(before), treeIdOf(after)];
  for (const change of await diffTrees(objects, ...one)) {
    const rival = rivals.get(change.name);
    if (!rival) continue;
    if (!isWithin(change) || !isWithin(rival) || (await changesClash(objects, below(change), below(rival))))
      return true;
  }
  return false;
}

/** Adds, replaces or removes entries by name. */
export function withEntries(tree: Tree, edits: Map<ByteString, TreeEntry | undefined>): Tree {
  const [only, ...others] = edits;
  if (only && others.length === 0) return withEntry(tree, ...only);
  const kept = entriesOf(tree).filter(({ name }) => !edits.has(name));
  return encodeTree([...kept, ...[...edits.values()].filter((entry) => entry !== undefined)]);
}
