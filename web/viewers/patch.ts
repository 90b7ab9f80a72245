import { diffWordsWithSpace } from 'diff';

/** A line of a patch. */
export interface Line {
  kind: 'same' | 'added' | 'removed';
  /** Its number on each side that has it. */
  before?: number;
  after?: number;
  /** The lines of its side of the hunk, which are coloured together, and its place among them. */
  side: string[];
  index: number;
  /** The line that it replaces, or that replaces it. */
  partner?: Line;
  lacksNewline?: boolean;
}

type Pair = [before: Line | undefined, after: Line | undefined];

export interface Hunk {
  header: string;
  lines: Line[];
  /** The same lines, side by side. */
  pairs: Pair[];
}

const LONGEST_COMPARED = 500;
const FURTHEST_PARTNER = 8;

export const textOfLine = ({ side, index }: Line): string => side[index] ?? '';

/** Reads the hunks of one file. The last may have been cut short. */
export function parsePatch(patch: string): Hunk[] {
  const hunks: Hunk[] = [];
  let [before, after] = [0, 0];
  let [old, fresh, lines]: [string[], string[], Line[]] = [[], [], []];
  for (const text of patch.split('\n')) {
    const last = lines.at(-1);
    if (text[0] === '@') {
      const [, from, to] = /^@@ -(\d+)\S* \+(\d+)/.exec(text) ?? [];
      [before, after, old, fresh, lines] = [Number(from), Number(to), [], [], []];
      hunks.push({ header: text, lines, pairs: [] });
    } else if (text[0] === '-') {
      lines.push({ kind: 'removed', before: before++, side: old, index: old.push(text.slice(1)) - 1 });
    } else if (text[0] === '+') {
      lines.push({ kind: 'added', after: after++, side: fresh, index: fresh.push(text.slice(1)) - 1 });
    } else if (text[0] === ' ') {
      old.push(text.slice(1));
      lines.push({ kind: 'same', before: before++, after: after++, side: fresh, index: fresh.push(text.slice(1)) - 1 });
    } else if (text[0] === '\\' && last) {
      last.lacksNewline = true;
    }
  }
  return hunks.map((hunk) => ({ ...hunk, pairs: pairsOf(hunk.lines) }));
}

function pairsOf(lines: Line[]): Pair[] {
  const runs: Pair[][] = [];
  let changed = { removed: [] as Line[], added: [] as Line[] };
  for (const line of lines) {
    if (line.kind === 'same') {
      runs.push(align(changed.removed, changed.added), [[line, line]]);
      changed = { removed: [], added: [] };
    } else {
      changed[line.kind].push(line);
    }
  }
  return [...runs, align(changed.removed, changed.added)].flat();
}

/** Gives each line of the shorter side a partner, in order: of the next few that are free, the one that is most like it. */
function align(removed: Line[], added: Line[]): Pair[] {
  const [fewer, more] = removed.length < added.length ? [removed, added] : [added, removed];
  let next = 0;
  for (const [index, line] of fewer.entries()) {
    const spare = more.length - next - (fewer.length - index);
    const free = more.slice(next, next + 1 + Math.min(spare, FURTHEST_PARTNER));
    const scores = free.length > 1 ? free.map((other) => likeness(line, other)) : [0];
    next += scores.indexOf(Math.max(...scores));
    const partner = more[next++] as Line;
    [line.partner, partner.partner] = [partner, line];
  }
  return more.map((line) => (line.kind === 'added' ? [line.partner, line] : [line, line.partner]));
}

/** How many characters two lines share at their starts and at their ends. */
function likeness(one: Line, other: Line): number {
  const [a, b] = [textOfLine(one), textOfLine(other)];
  const most = Math.min(a.length, b.length);
  let [start, end] = [0, 0];
  while (start < most && a[start] === b[start]) start++;
  while (start + end < most && a.at(-1 - end) === b.at(-1 - end)) end++;
  return start + end;
}

/** Where a line differs from its partner. Nowhere, if they have so little in common that marks would be noise. */
export function changedSpans(line: Line): [number, number][] {
  if (!line.partner) return [];
  const [own, other] = [textOfLine(line), textOfLine(line.partner)];
  if (own.length + other.length > 2 * LONGEST_COMPARED) return [];
  const spans: [number, number][] = [];
  let [offset, changed] = [0, 0];
  for (const { value, added, removed } of diffWordsWithSpace(other, own, { maxEditLength: 40 }) ?? []) {
    if (removed) continue;
    if (added) spans.push([offset, offset + value.length]);
    if (added) changed += value.length;
    offset += value.length;
  }
  return changed > 0.7 * own.trim().length ? [] : spans;
}
