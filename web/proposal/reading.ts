// What a reviewer is shown. It never changes under them, and a review names its head and base.
import { useQuery, type UseQueryResult } from '@tanstack/react-query';
import { useCallback, useMemo, useRef, useState } from 'react';
import type { Answer, Item } from '../../client';
import { api } from '../data/api';
import { useMe } from '../data/session';
import { readStored, store, useStored } from '../data/stored';
import { isShownWhole, type ChangedFile, type DiffRow } from '../viewers/diff-rows';

export type Detail = Answer<'GET /proposals/:id'>;
export type Revision = Item<'GET /proposals/:id/revisions'>;
export type Diff = Answer<'GET /diff'>;

const MOST_MARKS = 3000;

export interface Reading {
  diff: UseQueryResult<Diff>;
  /** The head that the diff starts from. Empty for the whole change. */
  since: string;
  /** Loads the present revision. By default, from where the reader last reviewed. */
  show: (since?: string) => void;
  /** The proposal is no longer what the diff shows. */
  isStale: boolean;
  markStale: () => void;
  /** The diff leaves out a revision that the reader has not reviewed. */
  skipsUnread: boolean;
  /** Whether the reader has marked the file, as it is now. */
  isSeen: (file: ChangedFile) => boolean;
  setSeen: (file: ChangedFile, isSeen: boolean) => void;
  noteShown: (rows: DiffRow[]) => void;
  /** The files that are not marked, and whose end has not been on the screen or is not in the diff. */
  unshown: () => ChangedFile[];
}

async function readDiff(proposal: number, since: string): Promise<Diff> {
  const query = { proposal, since: since || undefined, patch: true, limit: 1000 };
  let diff = await api.call('GET /diff', { query });
  while (diff.next) {
    const page = await api.call('GET /diff', { query: { ...query, cursor: diff.next } });
    if (page.from !== diff.from) throw new Error('The change moved while it was loading.');
    diff = { ...page, items: [...diff.items, ...page.items] };
  }
  return diff;
}

function markOf(id: number, { path, before, after }: ChangedFile): string {
  return JSON.stringify([id, path, before?.id, after?.id, after?.mode]);
}

export function useReading(proposal: Detail): Reading {
  const { id, head, reviews } = proposal;
  const { name } = useMe();
  const reviewed = reviews.filter(({ reviewer }) => reviewer === name).map((review) => review.head);
  const usualSince = reviewed.includes(head) ? '' : (reviewed.at(-1) ?? '');
  const [{ since, loads, isRefused }, setAsked] = useState({ since: usualSince, loads: 0, isRefused: false });
  const diff = useQuery({
    queryKey: ['shown', id, since, loads],
    queryFn: () => readDiff(id, since),
    meta: { fixed: true },
    staleTime: Infinity,
    gcTime: 0,
  });

  const marksKey = `seen:${name}`;
  const [stored] = useStored(marksKey);
  const marks = useMemo(() => new Set(stored.split('\n')), [stored]);
  const isSeen = useCallback((file: ChangedFile) => marks.has(markOf(id, file)), [marks, id]);
  const shown = useRef(new Set<string>());
  const noteShown = useCallback(
    (rows: DiffRow[]) => {
      for (const { type, file } of rows) if (type === 'end') shown.current.add(markOf(id, file));
    },
    [id],
  );
  return {
    diff,
    since,
    show: (from = usualSince) => setAsked({ since: from, loads: loads + 1, isRefused: false }),
    isStale: isRefused || (diff.data !== undefined && diff.data.to !== head),
    markStale: () => setAsked((asked) => ({ ...asked, isRefused: true })),
    skipsUnread: since !== '' && !reviewed.includes(since),
    isSeen,
    setSeen(file, wanted) {
      const others = readStored(marksKey)
        .split('\n')
        .filter((mark) => mark !== markOf(id, file));
      store(marksKey, [...others, ...(wanted ? [markOf(id, file)] : [])].slice(-MOST_MARKS).join('\n'));
    },
    noteShown,
    unshown: () =>
      diff.data?.items.filter(
        (file) => !isSeen(file) && !(shown.current.has(markOf(id, file)) && isShownWhole(file)),
      ) ?? [],
  };
}
