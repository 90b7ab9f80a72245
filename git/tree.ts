import { EMPTY_TREE, ID_BYTES, type Oid } from '../core/oid';
import type { ByteString } from '../core/text';
import { breathe } from '../runtime/breathe';
import { collectGarbage, LARGE_BYTES } from '../runtime/garbage';
import { readBody, type ObjectReader } from './object';

export interface TreeEntry {
  /** In octal, as stored: `100644`, `40000`. */
  mode: string;
  name: ByteString;
  id: Oid;
}

/** A tree's body. It is searched and edited in place, since a landing touches one entry among thousands. */
export type Tree = ByteString;

export interface EntryChange {
  name: ByteString;
  before?: TreeEntry;
  after?: TreeEntry;
}

export const TREE_MODE = '40000';
const ENTRIES_PER_BREATH = 512;
const CHANGES_PER_BATCH = 4096;
const KINDS: Record<number, EntryKind> = { 0o04: 'tree', 0o10: 'file', 0o12: 'symlink' };

export type EntryKind = 'tree' | 'file' | 'symlink' | 'submodule';

export function kindOf({ mode }: Pick<TreeEntry, 'mode'>): EntryKind {
  return KINDS[(parseInt(mode, 8) >> 12) & 0o17] ?? 'submodule';
}

/** The tree that an entry names. To Trunkline a missing directory and an empty one are the same. */
export function treeIdOf(entry: TreeEntry | undefined): Oid {
  return entry && kindOf(entry) === 'tree' ? entry.id : EMPTY_TREE;
}

export async function readTree(objects: ObjectReader, id: Oid): Promise<Tree> {
  await breathe();
  const tree = id === EMPTY_TREE ? '' : (await readBody(objects, id, 'tree')).toString('latin1');
  if (tree.length >= LARGE_BYTES) setImmediate(collectGarbage);
  return tree;
}

function endOfEntry(tree: Tree, start: number): number {
  const nul = tree.indexOf('\0', start);
  if (nul < 0 || nul + ID_BYTES >= tree.length) throw new Error('a tree is malformed');
  return nul + 1 + ID_BYTES;
}

/** For a tree that git has not checked yet. */
export function isWellFormed(tree: Tree): boolean {
  const entry = /[0-7]{1,8} [^\0]+\0[^]{20}/y;
  while (entry.lastIndex < tree.length) if (!entry.test(tree)) return false;
  return true;
}

function parseEntry(raw: ByteString): TreeEntry {
  const space = raw.indexOf(' ');
  // Through a copy, since a name that is a slice of its tree would keep all of that in memory.
  const bytes = Buffer.from(raw, 'latin1');
  const idAt = raw.length - ID_BYTES;
  return {
    mode: raw.slice(0, space),
    name: bytes.toString('latin1', space + 1, idAt - 1),
    id: bytes.toString('hex', idAt),
  };
}

function encodeEntry({ mode, name, id }: TreeEntry): ByteString {
  return `${mode} ${name}\0${Buffer.from(id, 'hex').toString('latin1')}`;
}

/** Git sorts a directory as if its name ended in a slash. */
function sortKey(entry: TreeEntry): ByteString {
  return kindOf(entry) === 'tree' ? `${entry.name}/` : entry.name;
}

/** The entries from index `from` up to `to`. Only those are parsed. */
export function entriesOf(tree: Tree, from = 0, to = Infinity): TreeEntry[] {
  const entries: TreeEntry[] = [];
  for (let start = 0, index = 0, end; start < tree.length && index < to; start = end, index++) {
    end = endOfEntry(tree, start);
    if (index >= from) entries.push(parseEntry(tree.slice(start, end)));
  }
  return entries;
}

export function encodeTree(entries: TreeEntry[]): Tree {
  return entries
    .toSorted((a, b) => (sortKey(a) < sortKey(b) ? -1 : 1))
    .map(encodeEntry)
    .join('');
}

function locate(tree: Tree, name: ByteString): [start: number, end: number] | undefined {
  const wanted = `${name}\0`;
  for (let start = 0, end; start < tree.length; start = end) {
    end = endOfEntry(tree, start);
    if (tree.startsWith(wanted, tree.indexOf(' ', start) + 1)) return [start, end];
  }
  return undefined;
}

export function findEntry(tree: Tree, name: ByteString): TreeEntry | undefined {
  const place = locate(tree, name);
  return place && parseEntry(tree.slice(...place));
}

/** The id of a plain file. Git follows no symlink to a .gitattributes or a .gitignore. */
export function findFile(tree: Tree, name: ByteString): Oid | undefined {
  const entry = tree.includes(` ${name}\0`) ? findEntry(tree, name) : undefined;
  return entry && kindOf(entry) === 'file' ? entry.id : undefined;
}

export function* namesIn(tree: Tree): Generator<ByteString> {
  for (let start = 0, end; start < tree.length; start = end) {
    end = endOfEntry(tree, start);
    yield tree.slice(tree.indexOf(' ', start) + 1, end - ID_BYTES - 1);
  }
}

/** The sort key of the entry that starts here, without parsing its id. */
function keyAt(tree: Tree, start: number, end: number): ByteString {
  const space = tree.indexOf(' ', start);
  const name = tree.slice(space + 1, end - ID_BYTES - 1);
  return kindOf({ mode: tree.slice(start, space) }) === 'tree' ? `${name}/` : name;
}

/** Adds, replaces or, given no entry, removes the one with this name. */
export function withEntry(tree: Tree, name: ByteString, entry?: Omit<TreeEntry, 'name'>): Tree {
  const place = locate(tree, name);
  const named = entry && { ...entry, name };
  if (place && (!named || sortKey(named) === keyAt(tree, ...place))) {
    return tree.slice(0, place[0]) + (named ? encodeEntry(named) : '') + tree.slice(place[1]);
  }
  return named ? withEntries(tree, new Map([[name, named]])) : tree;
}

/** Adds, replaces or removes entries by name, in one pass. */
export function withEntries(tree: Tree, edits: Map<ByteString, TreeEntry | undefined>): Tree {
  const added = [...edits.values()].filter((entry) => entry !== undefined);
  added.sort((a, b) => (sortKey(a) < sortKey(b) ? 1 : -1));
  const pieces: ByteString[] = [];
  let keptFrom = 0;
  for (let start = 0, end; start < tree.length; start = end) {
    end = endOfEntry(tree, start);
    const key = keyAt(tree, start, end);
    for (let next; (next = added.at(-1)) && sortKey(next) < key; added.pop()) {
      pieces.push(tree.slice(keptFrom, start), encodeEntry(next));
      keptFrom = start;
    }
    if (!edits.has(key.endsWith('/') ? key.slice(0, -1) : key)) continue;
    pieces.push(tree.slice(keptFrom, start));
    keptFrom = end;
  }
  return [...pieces, tree.slice(keptFrom), ...added.reverse().map(encodeEntry)].join('');
}

/** Says whether a changed entry with this name is of interest. */
export type NameFilter = (name: ByteString) => boolean;

/**
 * The entries that differ between two trees, one level deep. It reads both side by side, and parses only those.
 * They come in batches, so that a wide directory's are never all in memory.
 */
export async function* diffInBatches(
  before: Tree,
  after: Tree,
  wanted: NameFilter = () => true,
  batchSize = CHANGES_PER_BATCH,
): AsyncGenerator<EntryChange[], void> {
  const changes = new Map<ByteString, EntryChange>();
  const note = (side: 'before' | 'after', raw: ByteString): void => {
    if (!wanted(raw.slice(raw.indexOf(' ') + 1, -ID_BYTES - 1))) return;
    const entry = parseEntry(raw);
    const change = changes.get(entry.name) ?? { name: entry.name };
    change[side] = entry;
    // In a tree that is out of order, an unchanged entry can be met on each side apart.
    if (change.before?.id === change.after?.id && change.before?.mode === change.after?.mode)
      changes.delete(entry.name);
    else changes.set(entry.name, change);
  };
  const rawAt = (tree: Tree, start: number): ByteString =>
    start < tree.length ? tree.slice(start, endOfEntry(tree, start)) : '';

  for (let left = 0, right = 0, count = 1; left < before.length || right < after.length; count++) {
    if (count % ENTRIES_PER_BREATH === 0) await breathe();
    const [old, fresh] = [rawAt(before, left), rawAt(after, right)];
    if (changes.size >= batchSize) {
      const [next = ''] = [old, fresh].flatMap((raw) => (raw ? keyAt(raw, 0, raw.length) : [])).sort();
      // A name may still be met on the other side, as a file or, later in the order, as a directory.
      const batch = [...changes.values()].filter(({ name }) => `${name}/` < next);
      for (const { name } of batch) changes.delete(name);
      if (batch.length > 0) yield batch;
    }
    if (old === fresh) {
      left += old.length;
      right += fresh.length;
    } else if (!fresh || (old && keyAt(old, 0, old.length) <= keyAt(fresh, 0, fresh.length))) {
      note('before', old);
      left += old.length;
    } else {
      note('after', fresh);
      right += fresh.length;
    }
  }
  if (changes.size > 0) yield [...changes.values()];
}

export async function diffEntries(before: Tree, after: Tree, wanted?: NameFilter): Promise<EntryChange[]> {
  const batches = [];
  for await (const batch of diffInBatches(before, after, wanted)) batches.push(batch);
  return batches.flat();
}
