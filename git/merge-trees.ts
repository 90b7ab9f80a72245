import { ATTRIBUTES_FILE } from '../core/files/rule-files';
import { EMPTY_TREE, type Oid } from '../core/oid';
import type { ByteString } from '../core/text';
import { ifSmall, type Budget } from './budget';
import type { Drafts, ObjectReader } from './object';
import { kindOf, readTree, TREE_MODE, treeIdOf, withEntries, type EntryChange } from './tree';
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

async function changesByName(budget: Budget, before: Oid, after: Oid): Promise<Map<ByteString, EntryChange>> {
  const changes = await diffTrees(budget, before, after, budget.everyEntry);
  return new Map(changes.map((change) => [change.name, change]));
}

/**
 * Merges two sides that changed different files, starting no process. Undefined means a clash, which only git can
 * judge: one file on both sides, even if they agree, or a directory that one side changed and the other removed.
 * A rename that mattered would show as one of those, so wherever this gives a tree, git gives the same.
 * A merge that is too much work for the write lock is also left to git.
 */
export function mergeTrees(drafts: Drafts, sides: Sides): Promise<Oid | undefined> {
  return ifSmall(drafts, (budget) => merge(budget, drafts, sides));
}

async function merge(budget: Budget, drafts: Drafts, { base, ours, theirs }: Sides): Promise<Oid | undefined> {
  if (ours === base) return theirs;
  if (theirs === base) return ours;
  const ourChanges = await changesByName(budget, base, ours);
  const rivals = await diffTrees(budget, base, theirs, (name) => ourChanges.has(name));
  // Main's changes are applied to their tree, so a wide change of theirs costs no more than reading it.
  const edits = new Map([...ourChanges].map(([name, { after }]) => [name, after]));
  for (const change of rivals) {
    const { name } = change;
    const rival = ourChanges.get(name) as EntryChange;
    if (!isWithin(change) || !isWithin(rival)) return undefined;
    const below = { base: treeIdOf(change.before), ours: treeIdOf(rival.after), theirs: treeIdOf(change.after) };
    const id = await merge(budget, drafts, below);
    if (id === undefined) return undefined;
    edits.set(name, id === EMPTY_TREE ? undefined : { mode: TREE_MODE, name, id });
  }
  return addTree(drafts, withEntries(await readTree(budget, theirs), edits));
}

/**
 * Whether two changes, each from one tree to another, would clash, or are too large to compare under the write lock.
 * They need not start from the same tree. It counts as a clash if `one` changes a .gitattributes that bears on `other`,
 * since that can change how a file merges.
 */
export async function changesClash(objects: ObjectReader, one: [Oid, Oid], other: [Oid, Oid]): Promise<boolean> {
  return (await ifSmall(objects, (budget) => clash(budget, one, other))) ?? true;
}

async function clash(budget: Budget, one: [Oid, Oid], other: [Oid, Oid]): Promise<boolean> {
  if (one[0] === one[1] || other[0] === other[1]) return false;
  const changes = await changesByName(budget, ...one);
  const below = ({ before, after }: EntryChange): [Oid, Oid] => [treeIdOf(before), treeIdOf(after)];
  if (changes.has(ATTRIBUTES_FILE)) return true;
  for (const rival of await diffTrees(budget, ...other, (name) => changes.has(name))) {
    const change = changes.get(rival.name) as EntryChange;
    if (!isWithin(change) || !isWithin(rival) || (await clash(budget, below(change), below(rival)))) return true;
  }
  return false;
}
