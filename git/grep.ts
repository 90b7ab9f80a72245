import type { ByteString } from '../core/text';

export interface GrepLine {
  /** Below the tree that was searched. Empty if that was a blob. */
  path: ByteString;
  line: number;
  /** False for a line of context. */
  isMatch: boolean;
  text: ByteString;
  truncated: boolean;
}

/** How much of a long line is kept ahead of its match. */
const LEAD_BYTES = 100;

/** Only a match has a column. The lookahead keeps a column that has half arrived from being taken for text. */
const HEAD = /^(?:--\n)?[0-9a-f]{40}:?([^\0]*)\0(\d+)\0(?:(\d+)\0|(?=\0|\d*[^\d\0]|\d{20}))/;

/** Parses `git grep -z --line-number --column ID` as it comes. Of a long line it holds only the part around the match. */
export class GrepParser {
  private held: ByteString = '';
  private open?: Omit<GrepLine, 'truncated'> & { keptFrom: number; seen: number };

  constructor(private readonly longestLineBytes: number) {}

  *parse(chunk: Buffer): Generator<GrepLine> {
    this.held += chunk.toString('latin1');
    while ((this.open ??= this.readHead())) {
      const { open } = this;
      const end = this.held.indexOf('\n');
      const piece = end < 0 ? this.held : this.held.slice(0, end);
      const from = open.keptFrom - open.seen;
      open.text += piece.slice(Math.max(from, 0), Math.max(from + this.longestLineBytes, 0));
      open.seen += piece.length;
      this.held = this.held.slice(piece.length + 1);
      if (end < 0) return;
      this.open = undefined;
      const { path, line, isMatch, text, seen } = open;
      yield { path, line, isMatch, text: text.replace(/\r$/, ''), truncated: text.length < seen };
    }
  }

  private readHead(): GrepParser['open'] {
    const [head, path = '', line, column] = HEAD.exec(this.held) ?? [];
    if (head === undefined) return undefined;
    this.held = this.held.slice(head.length);
    const start = Number(column ?? 1) - 1;
    const keptFrom = start > this.longestLineBytes - LEAD_BYTES ? start - LEAD_BYTES : 0;
    return { path, line: Number(line), isMatch: column !== undefined, text: '', keptFrom, seen: 0 };
  }
}
