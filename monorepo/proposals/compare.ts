import { EMPTY_TREE, type Oid } from '../../core/oid';
import { ROOT, type RepoPath } from '../../core/paths';
import { digestOfLines, type Edit, type Span, type Subject } from '../../core/proposals/reviews';
import { isRefusal, type Refusal } from '../../core/refusal';
import { toBytes, type ByteString } from '../../core/text';
import { readCommit } from '../../git/commit';
import { fullMerge, type Merged, type MergeRequest } from '../../git/full-merge';
import { changesClash, mergeTrees, type Sides } from '../../git/merge-trees';
import { Drafts, type ObjectReader } from '../../git/object';
import type { ObjectStore } from '../../git/store';
import { kindOf, type TreeEntry } from '../../git/tree';
import { changedFiles, entryAt, type FileChange } from '../../git/tree-paths';
import { surveyChange } from '../push/survey';
import { findMadePointers } from '../scopes/lfs';

/** How many of a change's files are listed. Policy goes by the trees, and sees them all. */
const LISTED_FILES = 1000;
/** A larger file is compared as a whole. */
const LARGEST_TEXT_BYTES = 1024 * 1024;

export async function treeOf(objects: ObjectReader, commit: Oid | null | undefined): Promise<Oid> {
  return commit ? (await readCommit(objects, commit)).tree : EMPTY_TREE;
}

const prefixOf = (path: RepoPath): ByteString => (path === ROOT ? '' : toBytes(path));

/** The first files that a change touches, named from the root. */
export async function firstChanges(objects: ObjectReader, path: RepoPath, { base, head }: Span): Promise<FileChange[]> {
  const [before, after] = [await treeOf(objects, base), await treeOf(objects, head)];
  const changes: FileChange[] = [];
  for await (const change of changedFiles(objects, before, after, prefixOf(path))) {
    if (changes.push(change) === LISTED_FILES) break;
  }
  return changes;
}

/** Whether one of these files, named from the root, is in the commit `from` and not in the commit `to`. */
export async function isAnyLost(
  objects: ObjectReader,
  path: RepoPath,
  files: ByteString[],
  from: Oid | null,
  to: Oid | null,
): Promise<boolean> {
  if (files.length === 0 || from === to) return false;
  const [before, after] = [await treeOf(objects, from), await treeOf(objects, to)];
  for (const file of files) {
    const names = file.slice(prefixOf(path).length + 1).split('/');
    if (!(await entryAt(objects, after, names)) && (await entryAt(objects, before, names))) return true;
  }
  return false;
}

/** The sides of a merge that makes an earlier change again, on another base. */
export async function sidesOfReplay(objects: ObjectReader, earlier: Span, onto: Oid | null): Promise<Sides> {
  const [base, ours, theirs] = await Promise.all([earlier.base, onto, earlier.head].map((id) => treeOf(objects, id)));
  return { base, ours, theirs } as Sides;
}

/**
 * Git's full merge, unless a side is over the limit on files: git lists every path of a directory that one removed.
 * With no `place`, it merges as a clone of the directory would, where an author rebases.
 */
export async function mergeWithinLimits(
  store: ObjectStore,
  drafts: Drafts,
  path: RepoPath,
  sides: Sides,
  signal?: AbortSignal,
  place: Omit<MergeRequest, 'sides'> = { names: [], above: [] },
): Promise<Merged | Refusal> {
  // The base may be a commit that never was a tip, so nothing has measured it against either side.
  for (const after of [sides.theirs, sides.ours]) {
    const refused = await surveyChange(store, { path, before: sides.base, after, anySymlink: true });
    if (refused?.code === 'TOO_MANY_FILES') return refused;
  }
  const merged = await fullMerge(store, drafts, { sides, ...place }, signal);
  if (!('tree' in merged)) return merged;
  const conflicts = await findMadePointers(store, drafts, sides, merged.tree);
  return conflicts.length > 0 ? { conflicts, marked: merged.tree } : merged;
}

/** Whether merging the approved change onto the present base gives the present tree. Undefined if only git can tell. */
export async function isSameInProcess(objects: ObjectReader, approved: Span, now: Span): Promise<boolean | undefined> {
  const sides = await sidesOfReplay(objects, approved, now.base);
  const tree = await treeOf(objects, now.head);
  const merged = await mergeTrees(new Drafts(objects), sides);
  if (merged) return merged === tree;
  // Part of it has landed, in files that the rest leaves alone.
  const { base, ours, theirs } = sides;
  return theirs === tree && !(await changesClash(objects, [base, ours], [ours, tree])) ? true : undefined;
}

export async function isSameChange(store: ObjectStore, approved: Span, now: Subject): Promise<boolean> {
  const known = await isSameInProcess(store, approved, now);
  if (known !== undefined) return known;
  const merged = await mergeWithinLimits(
    store,
    new Drafts(store),
    now.path,
    await sidesOfReplay(store, approved, now.base),
  );
  return !isRefusal(merged) && !('conflicts' in merged) && merged.tree === (await treeOf(store, now.head));
}

const sideOf = (entry?: TreeEntry): string | null => (entry ? `${entry.mode} ${entry.id}` : null);

async function linesOf(store: ObjectStore, { before, after }: FileChange): Promise<string> {
  const texts: ByteString[] = [];
  for (const entry of [before, after]) {
    const [info] = entry ? await store.info([entry.id]) : [];
    if (entry && (info?.type !== 'blob' || info.size > LARGEST_TEXT_BYTES)) return sideOf(after) ?? '';
    texts.push((entry && (await store.read(entry.id))?.body.toString('latin1')) ?? '');
  }
  return digestOfLines(...(texts as [ByteString, ByteString]));
}

/** What a change does to its first files, in a form that outlasts its objects. */
export async function editsOf(store: ObjectStore, path: RepoPath, span: Span): Promise<Edit[]> {
  const edits: Edit[] = [];
  for (const change of await firstChanges(store, path, span)) {
    const { path: file, before, after } = change;
    edits.push({ file, before: sideOf(before), after: sideOf(after), lines: await linesOf(store, change) });
  }
  return edits;
}

/** `moot`: the change leaves the file alone, and main has changed it since, perhaps in just that way. */
type Fate = 'carried' | 'altered' | 'moot';

/** Whether a change still makes the edits that were objected to: all of them or, for a hold, any one. */
export async function carriesEdits(store: ObjectStore, edits: Edit[], now: Subject, anyOne: boolean): Promise<boolean> {
  const trees = [await treeOf(store, now.base), await treeOf(store, now.head)];
  const prefix = `${prefixOf(now.path)}/`;
  let listed: Edit[] | undefined;

  async function fateOf(edit: Edit): Promise<Fate> {
    if (!edit.file.startsWith(prefix)) return 'altered';
    const names = edit.file.slice(prefix.length).split('/');
    const entries = await Promise.all(trees.map((tree) => entryAt(store, tree, names)));
    const [before, after] = entries.map((entry) => (entry && kindOf(entry) !== 'tree' ? entry : undefined));
    const isRebased = sideOf(before) !== edit.before;
    if (sideOf(before) !== sideOf(after)) {
      if (sideOf(after) === edit.after) return 'carried';
      return isRebased && (await linesOf(store, { path: edit.file, before, after })) === edit.lines
        ? 'carried'
        : 'altered';
    }
    if (!isRebased) return 'altered';
    if (before) return 'moot';
    // Main may have renamed the file.
    listed ??= await editsOf(store, now.path, now);
    return listed.some((other) => other.before && other.lines === edit.lines) ? 'carried' : 'moot';
  }

  let isCarried = false;
  for (const edit of edits) {
    const fate = await fateOf(edit);
    if (fate === (anyOne ? 'carried' : 'altered')) return anyOne;
    isCarried ||= fate === 'carried';
  }
  return isCarried;
}
