import { EMPTY_TREE, type Oid } from '../../core/oid';
import { childOf, isBelow, type RepoPath } from '../../core/paths';
import { fromBytes, oneLine, shellWord, type ByteString } from '../../core/text';
import { findPoliciesAround } from '../../db/policy';
import type { Db } from '../../db/sql';
import type { ObjectReader } from '../../git/object';
import { treeIdOf } from '../../git/tree';
import { changedFiles, changesAt } from '../../git/tree-paths';
import type { TreeChange } from './survey';

/** A removed directory is judged by its first files, and looked for among the first that the change touches. */
const SAMPLED_FILES = 1000;
const MOST_SEARCHED_FILES = 100_000;
const MOST_WARNINGS = 5;

/** Warns of each directory with a policy that the change removes, while it adds most of its files elsewhere. */
export async function warnOfHandMoves(db: Db, objects: ObjectReader, change: TreeChange): Promise<string[]> {
  const { path, before, after } = change;
  const governed = (await findPoliciesAround(db, [path])).map((one) => one.path).filter((one) => isBelow(path, one));
  const removed = [...(await changesAt(objects, path, [before], after, governed))].flatMap(([from, entry]) => {
    const tree = treeIdOf(entry.before[0]);
    return tree !== EMPTY_TREE && treeIdOf(entry.after) === EMPTY_TREE ? [{ from, tree }] : [];
  });
  const outermost = removed.filter(({ from }) => !removed.some((other) => isBelow(other.from, from)));
  const warnings: string[] = [];
  for (const { from, tree } of outermost.slice(0, MOST_WARNINGS)) {
    const to = await findNewPlace(objects, change, tree);
    if (to === undefined) continue;
    warnings.push(
      `warning: this moves the files of ${from} to ${oneLine(to)}, and leaves its policy and its history behind.`,
      `  An admin can move it whole instead: trunkline move ${shellWord(from)} ${shellWord(oneLine(to))}`,
    );
  }
  return warnings;
}

/**
 * The directory that most of a tree's files were added to. A file counts if it kept its content or its path inside, but
 * some file must have kept its content, since unrelated projects have files of the same names.
 */
async function findNewPlace(objects: ObjectReader, change: TreeChange, tree: Oid): Promise<RepoPath | undefined> {
  const byBlob = new Map<Oid | undefined, ByteString>();
  const inside = new Set<ByteString>();
  for await (const { path, before } of changedFiles(objects, tree, EMPTY_TREE)) {
    byBlob.set(before?.id, path);
    if (inside.add(path).size === SAMPLED_FILES) break;
  }
  const found = new Map<ByteString, Set<ByteString>>();
  let [searched, isAnySame] = [0, false];
  for await (const { path, before, after } of changedFiles(objects, change.before, change.after)) {
    if (++searched > MOST_SEARCHED_FILES) break;
    if (before ?? !after) continue;
    isAnySame ||= byBlob.has(after.id);
    const cuts = [...path.matchAll(/\//g)].map(({ index }) => index);
    const cut = cuts.find((index) => inside.has(path.slice(index)));
    const file = cut === undefined ? byBlob.get(after.id) : path.slice(cut);
    if (file === undefined) continue;
    const place = path.slice(0, cut ?? cuts.at(1 - file.split('/').length) ?? 0);
    found.set(place, (found.get(place) ?? new Set()).add(file));
  }
  const places = [...found].sort(([, a], [, b]) => b.size - a.size);
  const [best] = places;
  if (!best || !isAnySame || new Set(places.flatMap(([, files]) => [...files])).size <= inside.size / 2)
    return undefined;
  return best[0] === '' ? change.path : childOf(change.path, fromBytes(best[0].slice(1)));
}
