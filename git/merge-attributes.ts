// Git reads merge attributes from the work tree, which has the side that is merged into. Git 2.39 can read them from
// nowhere else, so a merge gets a work tree that holds just the .gitattributes files that could bear on it.
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { ATTRIBUTES_FILE } from '../core/files/rule-files';
import { fingerprint } from '../core/ids';
import { EMPTY_TREE, type Oid } from '../core/oid';
import { refusal, type Refusal } from '../core/refusal';
import { toBytes, type ByteString } from '../core/text';
import { hasCode } from '../runtime/files';
import type { Sides } from './merge-trees';
import { readBody, type ObjectReader } from './object';
import type { ObjectStore } from './store';
import { diffEntries, entriesOf, findEntry, findFile, readTree, treeIdOf, type EntryChange, type Tree } from './tree';

export interface AttributesFile {
  /** From the root, with no leading slash. */
  path: ByteString;
  id: Oid;
}

const MOST_FILES = 10_000;
const MOST_BYTES = 16 * 1024 * 1024;

const TOO_MANY = refusal(
  'TOO_MANY_FILES',
  `The .gitattributes that bear on this merge are over ${MOST_FILES} files or ${MOST_BYTES} bytes.`,
  'Merge it yourself, and push again: git pull --rebase origin main',
);

/** The files of the directories above the one that `names` lead to. */
export async function attributesAbove(
  objects: ObjectReader,
  root: Oid,
  names: ByteString[],
): Promise<AttributesFile[]> {
  const files: AttributesFile[] = [];
  let [directory, prefix] = [root, ''];
  for (const name of names) {
    const tree = await readTree(objects, directory);
    const id = findFile(tree, ATTRIBUTES_FILE);
    if (id) files.push({ path: prefix + ATTRIBUTES_FILE, id });
    [directory, prefix] = [treeIdOf(findEntry(tree, name)), `${prefix}${name}/`];
  }
  return files;
}

/** Changes whenever the files do. Undefined if there are none. */
export function digestOfAttributes(files: AttributesFile[]): string | undefined {
  return files.length > 0 ? fingerprint(files) : undefined;
}

/** Our side's files, in the directories that either side changed. It stops once it has too many. */
async function attributesWithin(
  objects: ObjectReader,
  { base, ours, theirs }: Sides,
  known: Map<string, AttributesFile[]>,
): Promise<AttributesFile[]> {
  if (ours === EMPTY_TREE) return [];
  const key = base + ours + theirs;
  const found = known.get(key);
  if (found) return found;
  const [old, own, other] = await Promise.all([
    readTree(objects, base),
    readTree(objects, ours),
    readTree(objects, theirs),
  ]);
  const id = findFile(own, ATTRIBUTES_FILE);
  const files = id ? [{ path: ATTRIBUTES_FILE, id }] : [];
  const changesIn = async (tree: Tree): Promise<Map<ByteString, EntryChange>> =>
    new Map((await diffEntries(old, tree)).map((change) => [change.name, change]));
  const [ourChanges, theirChanges] = [await changesIn(own), await changesIn(other)];
  for (const entry of entriesOf(own)) {
    const theirChange = theirChanges.get(entry.name);
    const change = theirChange ?? ourChanges.get(entry.name);
    if (!change || files.length > MOST_FILES) continue;
    const before = treeIdOf(change.before);
    const below = { base: before, ours: treeIdOf(entry), theirs: theirChange ? treeIdOf(theirChange.after) : before };
    for (const file of await attributesWithin(objects, below, known)) {
      files.push({ path: `${entry.name}/${file.path}`, id: file.id });
    }
  }
  known.set(key, files);
  return files;
}

/** Fills `workTree` for a merge in the directory that `names` lead to. */
export async function checkOutAttributes(
  store: ObjectStore,
  objects: ObjectReader,
  workTree: string,
  { names, above, sides }: { names: ByteString[]; above: AttributesFile[]; sides: Sides },
): Promise<Refusal | undefined> {
  const within = await attributesWithin(objects, sides, new Map());
  const files = [...above, ...within.map(({ path, id }) => ({ path: [...names, path].join('/'), id }))];
  if (files.length > MOST_FILES) return TOO_MANY;
  const sizes = await store.info(files.map(({ id }) => id));
  if (sizes.reduce((sum, info) => sum + (info?.size ?? 0), 0) > MOST_BYTES) return TOO_MANY;
  await mkdir(workTree);
  for (const { path, id } of files) {
    const file = `${toBytes(workTree)}/${path}`;
    try {
      await mkdir(Buffer.from(dirname(file), 'latin1'), { recursive: true });
      await writeFile(Buffer.from(file, 'latin1'), await readBody(objects, id, 'blob'));
    } catch (error) {
      // No clone could hold it either.
      if (!hasCode(error, 'ENAMETOOLONG')) throw error;
    }
  }
  return undefined;
}
