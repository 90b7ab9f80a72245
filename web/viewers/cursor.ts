import { useMemo, useRef, useState, type RefObject } from 'react';
import { useKeys } from '../ui/keys';
import type { RowsHandle } from '../ui/Rows';
import type { DiffRow } from './diff-rows';

interface Cursor {
  /** A row's index, or -1. */
  cursor: number;
  /** The same, unless the reader has scrolled away from it. Keys then work from the top of the window. */
  inSight: () => number | undefined;
  setCursorKey: (key: string) => void;
  moveTo: (index: number, align: 'auto' | 'start' | 'center') => void;
  /** The `ref` of the cursor's row. */
  takeFocus: (element: HTMLElement | null) => void;
}

/** The keyboard's place in a diff. It is held by key, so it stays put when rows come and go. */
export function useCursor(rows: DiffRow[], list: RefObject<RowsHandle | null>, top: number): Cursor {
  const [cursorKey, setCursorKey] = useState<string>();
  const cursor = useMemo(() => {
    const indexOf = (wanted?: string): number => rows.findIndex(({ key }) => key === wanted);
    const found = indexOf(cursorKey);
    // Once a row of notes has gone, the place is the line that it stood under.
    return found < 0 ? indexOf(cursorKey?.replace(/^notes /, '')) : found;
  }, [rows, cursorKey]);
  const row = useRef<HTMLElement>(null);
  const inSight = (): number | undefined => {
    const edges = row.current?.getBoundingClientRect();
    return edges && edges.bottom > 0 && edges.top < innerHeight ? cursor : undefined;
  };
  const wantsFocus = useRef(false);
  const moveTo = (index: number, align: 'auto' | 'start' | 'center'): void => {
    if (index < 0) return;
    wantsFocus.current = true;
    setCursorKey(rows[index]?.key);
    list.current?.scrollToIndex(index, { align });
  };
  const step = (
    by: 1 | -1,
    align: 'auto' | 'start' | 'center',
    isStop: (row: DiffRow, at: number) => boolean,
  ): void => {
    const from = inSight() ?? top - 1;
    moveTo(
      by > 0
        ? rows.findIndex((row, at) => at > from && isStop(row, at))
        : rows.findLastIndex((row, at) => at < from && isStop(row, at)),
      align,
    );
  };
  const isLine = ({ type }: DiffRow): boolean => type === 'lines' || type === 'file' || type === 'notes';
  const isChanged = (row?: DiffRow): boolean => row?.type === 'lines' && row.isChange;
  const isStart = (row: DiffRow, at: number): boolean =>
    row.type === 'notes' || (isChanged(row) && !isChanged(rows[at - 1]));
  useKeys({
    j: ['Next line', () => step(1, 'auto', isLine)],
    k: ['Previous line', () => step(-1, 'auto', isLine)],
    n: ['Next change or thread', () => step(1, 'center', isStart)],
    p: ['Previous change or thread', () => step(-1, 'center', isStart)],
    ']': ['Next file', () => step(1, 'start', ({ type }) => type === 'file')],
    '[': ['Previous file', () => step(-1, 'start', ({ type }) => type === 'file')],
  });
  const takeFocus = (element: HTMLElement | null): void => {
    row.current = element;
    if (element && wantsFocus.current) element.focus({ preventScroll: true });
    if (element) wantsFocus.current = false;
  };
  return { cursor, inSight, setCursorKey, moveTo, takeFocus };
}
