import { defaultRangeExtractor, useWindowVirtualizer, type Virtualizer } from '@tanstack/react-virtual';
import { useCallback, useImperativeHandle, useLayoutEffect, useRef, useState, type ReactNode, type Ref } from 'react';

/** A list this short is rendered whole, so that the browser's own search finds all of it. */
const WHOLE_UP_TO = 300;
/** Room for the bars that stick to the top of the window. */
const COVERED_PX = 96;

export type RowsHandle = Pick<Virtualizer<Window, Element>, 'scrollToIndex'>;

interface RowsProps<T> {
  items: T[];
  /** It and `heightOf` should be the same function at every render. */
  keyOf: (item: T, index: number) => string | number;
  /** A guess in pixels. Rows are measured once they are shown. */
  heightOf: (item: T) => number;
  /** The index of a row that stays rendered when out of sight, so that it keeps the focus. */
  pinned?: number;
  /** Told the first and the last index in the window. */
  onRange?: (first: number, last: number) => void;
  ref?: Ref<RowsHandle>;
  children: (item: T, index: number) => ReactNode;
}

/** A list of any length that scrolls with the page. Only the rows near the window are rendered. */
export function Rows<T>({ items, keyOf, heightOf, pinned = -1, onRange, ref, children }: RowsProps<T>): ReactNode {
  const list = useRef<HTMLDivElement>(null);
  const [top, setTop] = useState(0);
  useLayoutEffect(() => {
    const measure = (): void => setTop(Math.round((list.current?.getBoundingClientRect().top ?? 0) + scrollY));
    const observer = new ResizeObserver(measure);
    observer.observe(document.body);
    measure();
    return () => observer.disconnect();
  }, []);
  const rows = useWindowVirtualizer({
    count: items.length,
    estimateSize: (index) => heightOf(items[index] as T),
    getItemKey: useCallback((index: number) => keyOf(items[index] as T, index), [items, keyOf]),
    overscan: items.length <= WHOLE_UP_TO ? WHOLE_UP_TO : 20,
    scrollMargin: top,
    scrollPaddingStart: COVERED_PX,
    scrollPaddingEnd: COVERED_PX,
    initialOffset: () => scrollY,
    useFlushSync: false,
    rangeExtractor: useCallback(
      (range: Parameters<typeof defaultRangeExtractor>[0]) => {
        const near = defaultRangeExtractor(range);
        const isApart = pinned >= 0 && pinned < range.count && !near.includes(pinned);
        return isApart ? [...near, pinned].sort((a, b) => a - b) : near;
      },
      [pinned],
    ),
  });
  useImperativeHandle(ref, () => rows, [rows]);
  const shown = rows.getVirtualItems();
  const { startIndex = 0, endIndex = -1 } = rows.range ?? {};
  useLayoutEffect(() => onRange?.(startIndex, endIndex), [onRange, startIndex, endIndex]);
  return (
    <div ref={list} className="rows" style={{ height: rows.getTotalSize() }}>
      {shown.map(({ key, index, start }) => (
        <div key={key} data-index={index} ref={rows.measureElement} style={{ top: start - top }}>
          {children(items[index] as T, index)}
        </div>
      ))}
    </div>
  );
}
