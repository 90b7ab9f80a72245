import { EMPTY_TREE, type Oid } from '../core/oid';
import type { ByteString } from '../core/text';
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
const ID_BYTES = 20;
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
  return id === EMPTY_TREE ? '' : (await readBody(objects, id, 'tree')).toString('latin1');
}

function endOfEntry(tree: Tree, start: number): number {
  const nul = tree.indexOf('\0', start);
  if (nul < 0 || nul + ID_BYTES >= tree.length) throw new Error('a tree is malformed');
  return nul + 1 + ID_BYTES;
}

function parseEntry(raw: ByteString): TreeEntry {
  const space = raw.indexOf(' ');
  const id = Buffer.from(raw.slice(-ID_BYTES), 'latin1').toString('hex');
  return { mode: raw.slice(0, space), name: raw.slice(space + 1, -ID_BYTES - 1), id };
}

function encodeEntry({ mode, name, id }: TreeEntry): ByteString {
  return `${mode} ${name}\0${Buffer.from(id, 'hex').toString('latin1')}`;
}

function rawEntries(tree: Tree): ByteString[] {
  const entries: ByteString[] = [];
  for (let start = 0, end; start < tree.length; start = end) {
    end = endOfEntry(tree, start);
    entries.push(tree.slice(start, end));
  }
  return entries;
}

/** Git sorts a directory as if its name ended in a slash. */
function sortKey(entry: TreeEntry): ByteString {
  return kindOf(entry) === 'tree' ? `${entry.name}/` : entry.name;
}

export function entriesOf(tree: Tree): TreeEntry[] {
  return rawEntries(tree).map(parseEntry);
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

/** Adds, replaces or, given no entry, removes the one with this name. */
export function withEntry(tree: Tree, name: ByteString, entry?: Omit<TreeEntry, 'name'>): Tree {
  const place = locate(tree, name);
  const named = entry && { ...entry, name };
  if (place && (!named || sortKey(named) === sortKey(parseEntry(tree.slice(...place))))) {
    return tree.slice(0, place[0]) + (named ? encodeEntry(named) : '') + tree.slice(place[1]);
  }
  return named ? encodeTree([...entriesOf(tree).filter((other) => other.name !== name), named]) : tree;
}

/** The entries that differ between two trees, one level deep. */
export function diffEntries(before: Tree, after: Tree): EntryChange[] {
  const [old, fresh] = [rawEntries(before), rawEntries(after)];
  let head = 0;
  while (head < old.length && old[head] === fresh[head]) head++;
  while (old.length > head && fresh.length > head && old.at(-1) === fresh.at(-1)) {
    old.pop();
    fresh.pop();
  }
  const gone = new Set(old.slice(head));
  const added = fresh.slice(head).filter((raw) => !gone.delete(raw));
  const changes = new Map<ByteString, EntryChange>();
  for (const entry of [...gone].map(parseEntry)) changes.set(entry.name, { name: entry.name, before: entry });
  for (const entry of added.map(parseEntry)) {
    changes.set(entry.name, { ...changes.get(entry.name), name: entry.name, after: entry });
  }
  return [...changes.values()];
}
