import './inbox.css';
import { useEffect, useMemo, type ReactNode } from 'react';
import { useSearch } from 'wouter';
import { useApi } from '../data/api';
import { reads, useMe } from '../data/session';
import { store } from '../data/stored';
import { Loaded } from '../ui/states';
import { Command, useTitle } from '../ui/text';
import { Filters, filtersIn, LAST_FILTERS } from './filters';
import { ProposalList } from './ProposalList';
import { useSections } from './sections';

/** Shown until the monorepo has a file. */
function FirstPush(): ReactNode {
  const root = useApi('GET /tree', { query: { limit: 1 } }, { enabled: reads(useMe(), '/') }).data;
  const hasTokens = useApi('GET /site', {}, { fixed: true }).data?.hasTokens;
  if (root?.items.length !== 0) return null;
  const lines = [
    ...(hasTokens ? [`trunkline login --url ${location.origin}`] : []),
    `git clone ${location.origin}/hello.git && cd hello`,
    'echo hello >> README.md && git add . && git commit -m "Say hello"',
    'git push origin HEAD:refs/for/main',
  ];
  return (
    <section className="card padded stack">
      <h2>Land your first change</h2>
      <p className="muted">
        Any directory can be cloned, even one that does not exist yet. Push to it, and your change shows up here.
      </p>
      <Command text={lines.join('\n')} />
    </section>
  );
}

export function Inbox(): ReactNode {
  useSearch();
  // The hook's own value has been decoded once already.
  const { search } = location;
  const query = useSections(search);
  const all = query.data?.flatMap(({ proposals }) => proposals);
  const sections = useMemo(() => {
    const { matches } = filtersIn(search);
    return query.data?.map((section) => ({ ...section, proposals: section.proposals.filter(matches) })) ?? [];
  }, [query.data, search]);
  useEffect(() => store(LAST_FILTERS, search), [search]);
  useTitle('Inbox');
  return (
    <div className="page stack">
      <div className="row wrap">
        <h1 className="grow">Inbox</h1>
        <Filters proposals={all ?? []} />
      </div>
      {all?.length === 0 && <FirstPush />}
      <Loaded query={query}>{() => <ProposalList sections={sections} />}</Loaded>
    </div>
  );
}
