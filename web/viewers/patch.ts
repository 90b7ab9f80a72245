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

export interface Hunk {
  header: string;
  lines: Line[];
}

export const textOfLine = ({ side, index }: Line): string => side[index] ?? '';

/** Reads the hunks of one file. The last may have been cut short. */
export function parsePatch(patch: string): Hunk[] {
  const hunks: Hunk[] = [];
  let [before, after] = [0, 0];
  let [old, fresh, unpaired]: [string[], string[], Line[]] = [[], [], []];
  let paired = 0;
  for (const text of patch.split('\n')) {
    const lines = hunks.at(-1)?.lines ?? [];
    const last = lines.at(-1);
    if (text[0] === '@') {
      const [, from, to] = /^@@ -(\d+)\S* \+(\d+)/.exec(text) ?? [];
      [before, after, old, fresh, unpaired] = [Number(from), Number(to), [], [], []];
      hunks.push({ header: text, lines: [] });
    } else if (text[0] === '-') {
      if (last?.kind !== 'removed') [unpaired, paired] = [[], 0];
      const line: Line = { kind: 'removed', before: before++, side: old, index: old.push(text.slice(1)) - 1 };
      lines.push(line);
      unpaired.push(line);
    } else if (text[0] === '+') {
      const partner = unpaired[paired++];
      const line: Line = { kind: 'added', after: after++, side: fresh, index: fresh.push(text.slice(1)) - 1, partner };
      if (partner) partner.partner = line;
      lines.push(line);
    } else if (text[0] === ' ') {
      unpaired = [];
      old.push(text.slice(1));
      lines.push({ kind: 'same', before: before++, after: after++, side: fresh, index: fresh.push(text.slice(1)) - 1 });
    } else if (text[0] === '\\' && last) {
      last.lacksNewline = true;
    }
  }
  return hunks;
}

/** A hunk's lines side by side. */
export function pairsOf(lines: Line[]): [Line | undefined, Line | undefined][] {
  return lines.flatMap((line): [Line | undefined, Line | undefined][] => {
    if (line.kind === 'same') return [[line, line]];
    if (line.kind === 'removed') return [[line, line.partner]];
    return line.partner ? [] : [[undefined, line]];
  });
}

const LONGEST_COMPARED = 500;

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
