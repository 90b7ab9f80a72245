import './code.css';
import { useState, type ReactNode } from 'react';
import { counted, Plain } from '../ui/text';
import { LONGEST_SHOWN_LINE } from './diff-rows';
import type { Token } from './highlight';

/** From a start up to an end, as offsets in a line. */
type Span = [start: number, end: number];

/** Cuts tokens at the edges of the spans, and marks the pieces inside. */
function withMarks(tokens: Token[], spans: Span[]): Token[] {
  let start = 0;
  return tokens.flatMap(({ text, className }) => {
    const offset = start;
    start += text.length;
    const edges = [offset, ...spans.flat().filter((edge) => edge > offset && edge < start)];
    return edges.map((edge, index) => ({
      text: text.slice(edge - offset, (edges[index + 1] ?? start) - offset),
      className: spans.some(([from, to]) => from <= edge && edge < to) ? `${className} changed` : className,
    }));
  });
}

/** One line of code. It wraps, so nothing can lie out of sight to the right. */
export function LineText({ tokens, marks = [] }: { tokens: Token[]; marks?: Span[] }): ReactNode {
  const [isWhole, setWhole] = useState(false);
  const line = tokens.map(({ text }) => text).join('');
  if (line.length > LONGEST_SHOWN_LINE && !isWhole) {
    return (
      <span className="text">
        <Plain text={line.slice(0, LONGEST_SHOWN_LINE)} />{' '}
        <button onClick={() => setWhole(true)}>
          Show {counted(line.length - LONGEST_SHOWN_LINE, 'more character')}
        </button>
      </span>
    );
  }
  return (
    <span className="text">
      {withMarks(tokens, marks).map(({ text, className }, index) => (
        <span key={index} className={className || undefined}>
          <Plain text={text} />
        </span>
      ))}
    </span>
  );
}
