import { useEffect, useMemo, useRef, type ReactNode } from 'react';
import { Rows, type RowsHandle } from '../ui/Rows';
import { useHighlight } from './highlight';
import { LineText } from './LineText';

interface CodeViewProps {
  /** Its ending chooses the language. */
  path: string;
  text: string;
  /** A line, from 1, to mark and scroll to. */
  line?: number;
  onLine?: (line: number) => void;
  /** What stands to the left of a line, such as its blame. */
  gutter?: (line: number) => ReactNode;
}

const keyOf = (_: string, index: number): number => index;
const heightOf = (): number => 20;

/** A file of any length. */
export function CodeView({ path, text, line, onLine, gutter }: CodeViewProps): ReactNode {
  const lines = useMemo(() => text.replace(/\r?\n$/, '').split(/\r?\n/), [text]);
  const highlight = useHighlight();
  const rows = useRef<RowsHandle>(null);
  useEffect(() => {
    // By the next frame the list knows where on the page it is.
    const frame = requestAnimationFrame(() => line && rows.current?.scrollToIndex(line - 1));
    return () => cancelAnimationFrame(frame);
  }, [line]);
  return (
    <div className="code">
      <Rows ref={rows} items={lines} keyOf={keyOf} heightOf={heightOf}>
        {(_, index) => (
          <div className={index + 1 === line ? 'line chosen' : 'line'}>
            {gutter?.(index + 1)}
            <span className="number" data-number={index + 1} onClick={() => onLine?.(index + 1)} />
            <LineText tokens={highlight(path, lines, index)} />
          </div>
        )}
      </Rows>
    </div>
  );
}
