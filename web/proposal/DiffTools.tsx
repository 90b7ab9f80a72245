import { useRef, type ReactNode } from 'react';
import { useMe } from '../data/session';
import { leaveOnEnter, useKeys } from '../ui/keys';
import { SplitButton } from '../viewers/DiffView';
import type { Detail, Reading, Revision } from './reading';

interface DiffToolsProps {
  proposal: Detail;
  revisions: Revision[];
  reading: Reading;
  search: string;
  setSearch: (text: string) => void;
}

export function DiffTools({ proposal, revisions, reading, search, setSearch }: DiffToolsProps): ReactNode {
  const { name } = useMe();
  const field = useRef<HTMLInputElement>(null);
  const reviewed = proposal.reviews.findLast(({ reviewer }) => reviewer === name)?.head;
  const earlier = revisions.slice(0, -1);
  const toggle = (): void =>
    reading.show(reading.since ? '' : (earlier.findLast(({ head }) => head === reviewed) ?? earlier.at(-1))?.head);
  useKeys({
    '/': ['Find files by name or text', () => field.current?.focus()],
    w: ['Show the whole change, or only what is new', toggle],
  });
  return (
    <div className="diff-tools row">
      <input
        ref={field}
        className="wide-only"
        aria-label="Find in the change"
        placeholder="Find a file or text"
        value={search}
        onChange={({ target }) => setSearch(target.value)}
        onKeyDown={leaveOnEnter}
      />
      {earlier.length > 0 && (
        <select aria-label="Compare" value={reading.since} onChange={({ target }) => reading.show(target.value)}>
          <option value="">The whole change</option>
          {earlier.map(({ number, head }) => (
            <option key={number} value={head}>
              {head === reviewed ? `Since your review (${number})` : `Since revision ${number}`}
            </option>
          ))}
        </select>
      )}
      <SplitButton />
    </div>
  );
}
