import type { Oid } from '../core/oid';
import type { ByteString } from '../core/text';
import { Drafts } from './object';
import { collectGit, type ScanEnd } from './scan';
import type { ObjectStore } from './store';
import { encodeTree, kindOf, type TreeEntry } from './tree';
import { addTree } from './tree-paths';

/** One changed file. Each side's `name` is its path below the trees that were compared. */
export interface FilePair {
  before?: TreeEntry;
  after?: TreeEntry;
}

export interface LineChanges {
  additions: number;
  deletions: number;
  binary: boolean;
  /** Its hunks, with no header. */
  patch?: ByteString;
  truncated?: boolean;
}

/** Enough for about 100,000 files. */
const MOST_LISTING_BYTES = 16 * 1024 * 1024;
const NO_LINES: LineChanges = { additions: 0, deletions: 0, binary: false };

/** The files that differ between two trees, with renames found. It reads no file but to find those. */
export async function listPairs(
  store: ObjectStore,
  trees: [before: Oid, after: Oid],
  options: { drafts?: Drafts; signal: AbortSignal },
): Promise<{ pairs: FilePair[]; end: ScanEnd }> {
  const args = ['diff-tree', '-r', '-z', '--raw', '--find-renames', ...trees];
  const { output, end } = await collectGit(store, args, options, MOST_LISTING_BYTES);
  // What follows the last NUL is empty, or was cut.
  const fields = output.split('\0').slice(0, -1);
  const pairs: FilePair[] = [];
  for (let index = 0; index < fields.length; index++) {
    const [oldMode = '', mode = '', oldId = '', id = '', status = ''] = fields[index]?.slice(1).split(' ') ?? [];
    const oldName = fields[++index];
    const name = status.startsWith('R') ? fields[++index] : oldName;
    if (oldName === undefined || name === undefined) break;
    pairs.push({
      before: status === 'A' ? undefined : { mode: oldMode, id: oldId, name: oldName },
      after: status === 'D' ? undefined : { mode, id, name },
    });
  }
  return { pairs, end };
}

/**
 * Compares the lines of just these files, by giving git two trees that hold them under their numbers. With `patchBytes`
 * it gives patches too, and leaves out the files past that many bytes. Undefined if it took too long.
 */
export async function compareLines(
  store: ObjectStore,
  pairs: FilePair[],
  { patchBytes, context, signal }: { patchBytes?: number; context: number; signal: AbortSignal },
): Promise<LineChanges[] | undefined> {
  const drafts = new Drafts(store);
  const trees = (['before', 'after'] as const).map((side) => {
    const entries = pairs.flatMap(({ [side]: entry }, index) =>
      entry && kindOf(entry) !== 'submodule' ? { mode: '100644', id: entry.id, name: `${index}`.padStart(4, '0') } : [],
    );
    return addTree(drafts, encodeTree(entries));
  });
  const args = ['diff-tree', '--numstat', ...(patchBytes ? [`--unified=${context}`] : []), ...trees];
  const { output, end } = await collectGit(store, args, { drafts, signal }, patchBytes ?? Infinity);
  if (end === 'late') return undefined;

  const [counts = '', ...patches] = output.split(/(?<=\n)diff --git a\/(?=\d{4} )/);
  const changes = pairs.map((): LineChanges => ({ ...NO_LINES, ...(patchBytes && { patch: '' }) }));
  for (const [, added, deleted, index] of counts.matchAll(/^(\S+)\t(\S+)\t(\d+)$/gm)) {
    const counted = { additions: Number(added) || 0, deletions: Number(deleted) || 0, binary: added === '-' };
    Object.assign(changes[Number(index)] ?? {}, counted);
  }
  for (const text of patches) {
    const start = text.indexOf('\n@@ ') + 1;
    const patch = start > 0 ? text.slice(start, text.lastIndexOf('\n') + 1) : '';
    Object.assign(changes[parseInt(text, 10)] ?? {}, { patch });
  }
  if (end === 'whole') return changes;
  // The last patch is not whole. It starts the next page, unless it fills one by itself.
  const last = parseInt(patches.at(-1) ?? '0', 10);
  return last > 0 ? changes.slice(0, last) : changes.slice(0, 1).map((only) => ({ ...only, truncated: true }));
}
