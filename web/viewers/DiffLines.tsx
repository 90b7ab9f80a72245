import { memo, type ReactNode } from 'react';
import { Badge, Plain } from '../ui/text';
import type { ChangedFile } from './diff-rows';
import type { Highlight } from './highlight';
import { LineText } from './LineText';
import { changedSpans, type Line } from './patch';

/** A path as seen from a directory that holds it. */
export function below(directory: string, path: string): string {
  return path.startsWith(`${directory}/`) ? path.slice(directory.length + 1) : path.replace(/^\//, '');
}

export function Counts({ additions, deletions }: { additions: number; deletions: number }): ReactNode {
  return (
    <span className="counts">
      <span className="good">+{additions.toLocaleString('en')}</span>{' '}
      <span className="bad">−{deletions.toLocaleString('en')}</span>
    </span>
  );
}

export function FileName({ file, directory }: { file: ChangedFile; directory: string }): ReactNode {
  const { path, oldPath, status } = file;
  return (
    <>
      <strong>
        {oldPath && (
          <span className="muted">
            <Plain text={below(directory, oldPath)} /> →{' '}
          </span>
        )}
        <Plain text={below(directory, path)} />
      </strong>
      {status !== 'modified' && <Badge tone={status === 'deleted' ? 'bad' : 'accent'}>{status}</Badge>}
      <Counts {...file} />
    </>
  );
}

interface DiffLinesProps {
  path: string;
  /** One line, or the two sides of a split row. */
  cells: (Line | undefined)[];
  highlight: Highlight;
  onComment?: (path: string, line: number) => void;
}

export const DiffLines = memo(function DiffLines({ path, cells, highlight, onComment }: DiffLinesProps): ReactNode {
  return cells.map((line, column) => {
    if (!line) return <div key={column} className="line absent" />;
    const { kind, before, after, side, index, lacksNewline } = line;
    const isLast = column === cells.length - 1;
    const Text = ({ added: 'ins', removed: 'del', same: 'span' } as const)[kind];
    return (
      <div key={column} className={`line ${kind}`}>
        {column === 0 && <span className="number" data-number={before} />}
        {isLast && <span className="number" data-number={after} />}
        {isLast && after && onComment && (
          <button
            className="add"
            tabIndex={-1}
            aria-label={`Comment on line ${after}`}
            onClick={() => onComment(path, after)}
          />
        )}
        <Text className="signed">
          <LineText tokens={highlight(path, side, index)} marks={changedSpans(line)} />
          {lacksNewline && <span className="line-end">no newline</span>}
        </Text>
      </div>
    );
  });
});
