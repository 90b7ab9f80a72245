import './diff.css';
import { useCallback, useImperativeHandle, useMemo, useRef, useState, type ReactNode, type Ref } from 'react';
import { useStored } from '../data/stored';
import { useKeys } from '../ui/keys';
import { Rows, type RowsHandle } from '../ui/Rows';
import { Plain } from '../ui/text';
import { useCursor } from './cursor';
import { rowsOf, type ChangedFile, type DiffRow, type Layout } from './diff-rows';
import { DiffLines, FileName } from './DiffLines';
import { useHighlight, type Highlight } from './highlight';

export interface DiffHandle {
  /** The row that the keyboard is on. */
  cursor?: DiffRow;
  /** The cursor's file, or else the one at the top of the window. */
  file(): ChangedFile | undefined;
  goTo(path: string): void;
}

interface DiffViewProps extends Omit<Layout, 'isSplit'> {
  /** From `GET /diff` or `GET /commits/:id`, with `patch: true`. */
  files: ChangedFile[];
  /** Names are shown from here. */
  directory?: string;
  renderActions?: (file: ChangedFile) => ReactNode;
  renderNotes?: (path: string, line?: number) => ReactNode;
  onComment?: (path: string, line: number) => void;
  /** Asks for the lines between a file's hunks. */
  onExpand?: (file: ChangedFile) => void;
  /** Told which rows are in the window, and the file at its top. */
  onShown?: (rows: DiffRow[], topFile?: ChangedFile) => void;
  ref?: Ref<DiffHandle>;
}

/** About this many rows at the top of the window lie under the bars that stick there. */
const COVERED_ROWS = 4;
const HEIGHTS = { file: 40, end: 12, hunk: 28, remark: 37, lines: 20, notes: 140 };
const keyOf = ({ key }: DiffRow): string => key;
const heightOf = ({ type }: DiffRow): number => HEIGHTS[type];

/** The reader's choice. A phone has no room for two sides. */
function useSplit(): [boolean, () => void] {
  const [layout, setLayout] = useStored('diff-layout');
  return [layout === 'split' && innerWidth >= 720, () => setLayout(layout ? '' : 'split')];
}

export function SplitButton(): ReactNode {
  const [isSplit, toggle] = useSplit();
  useKeys({ s: ['Split or unify the diff', toggle] });
  return (
    <button className="wide-only" aria-pressed={isSplit} onClick={toggle}>
      Split
    </button>
  );
}

function Row({ row, highlight, view }: { row: DiffRow; highlight: Highlight; view: DiffViewProps }): ReactNode {
  const { file } = row;
  switch (row.type) {
    case 'file':
      return (
        <>
          <FileName file={file} directory={view.directory ?? ''} />
          <span className="grow" />
          {view.renderActions?.(file)}
        </>
      );
    case 'lines':
      return <DiffLines path={file.path} cells={row.cells} highlight={highlight} onComment={view.onComment} />;
    case 'notes':
      return row.lines.map((line) => <div key={line ?? 0}>{view.renderNotes?.(file.path, line)}</div>);
    case 'hunk':
      return (
        <>
          <span className="clip grow">
            <Plain text={row.text} />
          </span>
          {view.onExpand && file.status === 'modified' && (
            <button className="quiet" tabIndex={-1} onClick={() => view.onExpand?.(file)}>
              Whole file
            </button>
          )}
        </>
      );
    case 'remark':
      return row.text;
    case 'end':
      return null;
  }
}

/** Changed files, of any number and length, with a cursor for the keyboard. */
export function DiffView(view: DiffViewProps): ReactNode {
  const { files, isFolded, noted, onShown } = view;
  const [isSplit] = useSplit();
  const rows = useMemo(() => rowsOf(files, { isSplit, isFolded, noted }), [files, isSplit, isFolded, noted]);
  const highlight = useHighlight();
  const list = useRef<RowsHandle>(null);
  const [top, setTop] = useState(0);
  const { cursor, inSight, setCursorKey, moveTo, takeFocus } = useCursor(rows, list, top);

  useImperativeHandle(view.ref, () => ({
    cursor: rows[cursor],
    file: () => rows[inSight() ?? top]?.file,
    goTo: (path) =>
      moveTo(
        rows.findIndex(({ file }) => file.path === path),
        'start',
      ),
  }));
  const onRange = useCallback(
    (first: number, last: number) => {
      const uncovered = first > 0 ? Math.min(first + COVERED_ROWS, last) : 0;
      setTop(uncovered);
      onShown?.(rows.slice(first, last + 1), rows[uncovered]?.file);
    },
    [rows, onShown],
  );
  // The name stays in sight once a file's own heading has scrolled away.
  const topFile = rows[top]?.file;
  const isInside = topFile && topFile === rows[top - COVERED_ROWS]?.file;
  return (
    <div className="diff code">
      <div className="diff-top">
        {isInside && (
          <div className="diff-file">
            <Row row={{ type: 'file', key: '', file: topFile }} highlight={highlight} view={view} />
          </div>
        )}
      </div>
      <Rows ref={list} items={rows} keyOf={keyOf} heightOf={heightOf} pinned={cursor} onRange={onRange}>
        {(row, index) => (
          <div
            className={`diff-${row.type}${index === cursor ? ' cursor' : ''}`}
            tabIndex={-1}
            ref={index === cursor ? takeFocus : undefined}
            onFocus={() => setCursorKey(row.key)}
          >
            <Row row={row} highlight={highlight} view={view} />
          </div>
        )}
      </Rows>
    </div>
  );
}
