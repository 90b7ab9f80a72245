import { useState, type ReactNode } from 'react';
import type { UseQueryResult } from '@tanstack/react-query';
import { useRead, type ReadOptions } from './api';

interface Page<T> {
  items: T[];
  next: string | null;
}

/** A long list, of which the reader asks for one page after another. Gives the pages so far as one, and the button. */
export function usePaged<P extends Page<unknown>>(
  key: unknown[],
  read: (cursor?: string) => Promise<P>,
  options?: ReadOptions,
): [UseQueryResult<P>, ReactNode] {
  const [count, setCount] = useState(1);
  const readPages = async (): Promise<P> => {
    let whole = await read();
    for (let pages = 1; pages < count && whole.next; pages++) {
      const page = await read(whole.next);
      whole = { ...page, items: [...whole.items, ...page.items] };
    }
    return whole;
  };
  const query = useRead([...key, count], readPages, { keepLast: true, ...options });
  const button = query.data?.next && (
    <button className="show-more" disabled={query.isPlaceholderData} onClick={() => setCount(count + 1)}>
      Show more
    </button>
  );
  return [query, button];
}
