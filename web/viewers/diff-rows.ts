import type { Item } from '../../client';
import { parsePatch, type Hunk, type Line } from './patch';

export type ChangedFile = Item<'GET /diff'>;

/** A diff is one list, however many files it has. `line` is the number on the new side, where there is one. */
export type DiffRow = { key: string; file: ChangedFile; line?: number } & (
  | { type: 'file' | 'end' }
  | { type: 'hunk' | 'remark'; text: string }
  | { type: 'lines'; cells: (Line | undefined)[]; isChange: boolean }
  | { type: 'notes'; lines: (number | undefined)[] }
);

export interface Layout {
  isSplit: boolean;
  isFolded?: (file: ChangedFile) => boolean;
  /** By path, the lines that have something to show below them. `undefined` stands for the file itself. */
  noted?: Map<string, Set<number | undefined>>;
}

export const LONGEST_SHOWN_LINE = 3000;

const parsed = new WeakMap<ChangedFile, Hunk[]>();
const MODES: Record<string, string> = { 100755: 'an executable', 120000: 'a symbolic link', 160000: 'a submodule' };

/** What a reader has to know that the lines do not show. */
function remarksOn({ binary, truncated, before, after, patch, status }: ChangedFile): string[] {
  const kind = after && after.mode !== before?.mode && (MODES[after.mode] ?? (before && 'a plain file'));
  return [
    kind && `It is ${before ? 'now ' : ''}${kind}.`,
    binary && 'This file is binary or very large, so its change is not shown.',
    truncated && 'This change is too long to show whole. Fetch it to read the rest.',
    !binary && !patch && (status === 'added' || status === 'deleted' ? 'It is empty.' : 'Its contents are the same.'),
  ].filter((text) => typeof text === 'string');
}

function bodyOf(file: ChangedFile, { isSplit, noted }: Layout): DiffRow[] {
  const hunks = parsed.get(file) ?? parsePatch(file.patch ?? '');
  parsed.set(file, hunks);
  const unplaced = new Set(noted?.get(file.path));
  const id = file.encodedPath ?? file.path;
  const rows = remarksOn(file).map((text): DiffRow => ({ type: 'remark', key: `${text}:${id}`, file, text }));
  const hasTwoSides = isSplit && file.before && file.after;
  for (const { header, lines, pairs } of hunks) {
    rows.push({ type: 'hunk', key: `${header}:${id}`, file, text: header });
    for (const cells of hasTwoSides ? pairs : lines.map((line) => [line])) {
      const line = cells.at(-1)?.after;
      const key = `${line ?? `-${cells[0]?.before}`}:${id}`;
      rows.push({ type: 'lines', key, file, line, cells, isChange: cells[0]?.kind !== 'same' });
      if (line && unplaced.delete(line)) rows.push({ type: 'notes', key: `notes ${key}`, file, line, lines: [line] });
    }
  }
  // A note on a line that the patch lacks goes to the top, with those on the file.
  return unplaced.size > 0 ? [{ type: 'notes', key: `notes file:${id}`, file, lines: [...unplaced] }, ...rows] : rows;
}

/** Whether scrolling past the file shows all of its change. */
export function isShownWhole({ binary, truncated, patch = '' }: ChangedFile): boolean {
  return !binary && !truncated && patch.split('\n').every((line) => line.length <= LONGEST_SHOWN_LINE + 1);
}

export function rowsOf(files: ChangedFile[], layout: Layout): DiffRow[] {
  return files.flatMap((file): DiffRow[] => [
    { type: 'file', key: `file:${file.encodedPath ?? file.path}`, file },
    ...(layout.isFolded?.(file) ? [] : bodyOf(file, layout)),
    { type: 'end', key: `end:${file.encodedPath ?? file.path}`, file },
  ]);
}
