import { useCallback, useMemo, useState, type ReactNode } from 'react';
import { Plain, short } from '../ui/text';
import type { Layout } from '../viewers/diff-rows';
import { Composer, focusComposer } from './Composer';
import { keyOfPlace, useDraftPlaces, type Place } from './drafts';
import type { Detail, Diff } from './reading';
import { placeName, Thread, type ThreadData } from './Thread';

interface Notes {
  noted: Layout['noted'];
  renderNotes: (path: string, line?: number) => ReactNode;
  onComment: (path: string, line?: number) => void;
}

/** A thread's place in the head that is shown. The server's is for the present head, which may be a newer one. */
function placeIn(shownHead: string, presentHead: string, thread: ThreadData): Place {
  const { file, line } = thread.head === shownHead ? thread.original : thread;
  const isKnown = thread.head === shownHead || (shownHead === presentHead && !thread.outdated);
  return { file: file ?? undefined, line: (isKnown && line) || undefined };
}

/** The threads and the unsent comments that stand between a diff's lines. */
export function useNotes({ id, head }: Detail, diff: Diff, threads: ThreadData[]): Notes {
  const drafts = useDraftPlaces(id);
  const [opened, setOpened] = useState<Place>();
  const placed = useMemo(
    () => threads.map((thread) => ({ thread, ...placeIn(diff.to, head, thread) })),
    [threads, diff, head],
  );
  const writing = useMemo(
    () => [...drafts, opened ?? {}].filter((place) => place.head === diff.to),
    [drafts, opened, diff],
  );
  const noted = useMemo(() => {
    const lines: Layout['noted'] = new Map();
    for (const { file, line } of [...placed, ...writing])
      if (file) lines.set(file, (lines.get(file) ?? new Set<number | undefined>()).add(line));
    return lines;
  }, [placed, writing]);
  const onComment = useCallback(
    (file: string, line?: number) => {
      setOpened({ head: diff.to, file, line });
      focusComposer({ head: diff.to, file, line });
    },
    [diff],
  );
  const renderNotes = (file: string, line?: number): ReactNode => {
    const isHere = (place: Place): boolean => place.file === file && place.line === line;
    const place = { head: diff.to, file, line };
    return (
      <div className="stack">
        {placed.filter(isHere).map(({ thread }) => (
          <Thread key={thread.id} thread={thread} quotes={thread.line !== null && line === undefined} />
        ))}
        {writing.some(isHere) && (
          <Composer
            id={id}
            place={place}
            label={line ? `Comment on line ${line}` : 'Comment on this file'}
            onFocus={() => setOpened(place)}
            onClose={() => setOpened(undefined)}
          />
        )}
      </div>
    );
  };
  return { noted, renderNotes, onComment };
}

/** Unsent comments whose lines are not in this diff. Sent now, each still goes to the line that it was written about. */
export function StrayDrafts({ id, diff }: { id: number; diff?: Diff }): ReactNode {
  const isShown = ({ head, file }: Place): boolean =>
    head === diff?.to && diff?.items.some(({ path }) => path === file) === true;
  const strays = useDraftPlaces(id).filter((place) => place.file && !isShown(place));
  return strays.map((place) => (
    <section key={keyOfPlace(place)} className="card padded stack">
      <p className="muted">
        You had begun a comment on{' '}
        <code>
          <Plain text={placeName(place)} />
        </code>
        , as it was at <code>{short(place.head ?? '')}</code>.
      </p>
      <Composer id={id} place={place} label="Unsent comment" />
    </section>
  ));
}
