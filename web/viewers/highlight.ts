import type { ElementContent, RootContent } from 'hast';
import type { createLowlight } from 'lowlight';
import { useRead } from '../data/api';

/** A stretch of a line, with the classes that colour it. */
export interface Token {
  text: string;
  className: string;
}

/** The tokens of one line of a file. */
export type Highlight = (path: string, lines: string[], index: number) => Token[];

type Grammars = ReturnType<typeof createLowlight>;

/** Lines are coloured a block at a time, as they come into view, so a long file costs no more than a short one. */
const BLOCK_LINES = 400;
const LONGEST_COLOURED_LINE = 1000;

const blocks = new WeakMap<string[], Token[][][]>();

const plain: Highlight = (_, lines, index) => [{ text: lines[index] ?? '', className: '' }];

function colour(grammars: Grammars, language: string, lines: string[]): Token[][] {
  const coloured: Token[][] = [[]];
  const visit = (node: RootContent | ElementContent, className: string): void => {
    if (node.type === 'element') {
      for (const child of node.children) visit(child, (node.properties.className as string[]).join(' '));
    } else if (node.type === 'text') {
      for (const [index, text] of node.value.split('\n').entries()) {
        if (index > 0) coloured.push([]);
        coloured.at(-1)?.push({ text, className });
      }
    }
  };
  const source = lines.map((line) => (line.length > LONGEST_COLOURED_LINE ? '' : line)).join('\n');
  for (const node of grammars.highlight(language, source).children) visit(node, '');
  return coloured;
}

function highlightWith(grammars: Grammars): Highlight {
  return (path, lines, index) => {
    const language = path.split(/[./]/).at(-1)?.toLowerCase() ?? '';
    if (!grammars.registered(language)) return plain(path, lines, index);
    const known = blocks.get(lines) ?? [];
    blocks.set(lines, known);
    const block = Math.floor(index / BLOCK_LINES);
    known[block] ??= colour(grammars, language, lines.slice(block * BLOCK_LINES, (block + 1) * BLOCK_LINES));
    const tokens = known[block][index % BLOCK_LINES] ?? [];
    // What is shown must be the line itself, whatever a grammar made of it.
    return tokens.map(({ text }) => text).join('') === lines[index] ? tokens : plain(path, lines, index);
  };
}

/** Text is plain until the grammars have loaded. */
export function useHighlight(): Highlight {
  const load = async (): Promise<Highlight> => highlightWith((await import('./grammars')).grammars);
  return useRead(['grammars'], load, { fixed: true }).data ?? plain;
}
