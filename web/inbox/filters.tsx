import { useRef, type ReactNode } from 'react';
import type { Request } from '../../client';
import { useParam } from '../data/address';
import { leaveOnEnter, useKeys } from '../ui/keys';
import { ParamField } from '../ui/ParamField';
import type { Proposal } from '../ui/standing';

/** Where the inbox's last query is stored, so that going on to the next proposal keeps to it. */
export const LAST_FILTERS = 'inbox-filters';

const STATES = {
  '': 'For you',
  active: 'All unfinished',
  blocked: 'Blocked',
  open: 'Drafts',
  rejected: 'Rejected',
  integrated: 'Landed',
  closed: 'Closed',
};

type Query = NonNullable<Request<'GET /proposals'>['query']>;

/** What the server filters by, and the test for the search box's words. */
export function filtersIn(search: string): { query: Query; matches: (proposal: Proposal) => boolean } {
  const { path, owner, state, q = '' } = Object.fromEntries(new URLSearchParams(search));
  const words = q.toLowerCase().split(/\s+/);
  return {
    query: { path, owner, state: state as Query['state'] },
    matches: ({ id, title, owner, path }) =>
      words.every((word) => `#${id} ${title} ${owner} ${path}`.toLowerCase().includes(word)),
  };
}

function Choice({ name, label, choices }: { name: string; label: string; choices: string[] }): ReactNode {
  return (
    <>
      <ParamField name={name} aria-label={label} placeholder={label} list={`${name}-choices`} />
      <datalist id={`${name}-choices`}>
        {[...new Set(choices)].sort().map((choice) => (
          <option key={choice} value={choice} />
        ))}
      </datalist>
    </>
  );
}

export function Filters({ proposals }: { proposals: Proposal[] }): ReactNode {
  const [words, setWords] = useParam('q');
  const [state, setState] = useParam('state');
  const search = useRef<HTMLInputElement>(null);
  useKeys({ '/': ['Search the list', () => search.current?.focus()] });
  return (
    <div className="filters" role="search">
      <input
        ref={search}
        aria-label="Search"
        placeholder="Search by title, number or name"
        value={words}
        onChange={({ target }) => setWords(target.value)}
        onKeyDown={leaveOnEnter}
      />
      <Choice name="path" label="Directory" choices={proposals.map(({ path }) => path)} />
      <Choice name="owner" label="Agent" choices={proposals.map(({ owner }) => owner)} />
      <select aria-label="State" value={state} onChange={({ target }) => setState(target.value)}>
        {Object.entries(STATES).map(([value, label]) => (
          <option key={value} value={value}>
            {label}
          </option>
        ))}
      </select>
    </div>
  );
}
