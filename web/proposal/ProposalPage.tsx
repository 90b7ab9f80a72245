import './proposal.css';
import { useState, type ReactNode } from 'react';
import { useParams } from 'wouter';
import { useParam } from '../data/address';
import { useAll, useApi } from '../data/api';
import { useKeys } from '../ui/keys';
import { Empty, Failed, Loaded } from '../ui/states';
import { Badge, useTitle } from '../ui/text';
import { Changes } from './Changes';
import { focusComposer } from './Composer';
import { DiffTools } from './DiffTools';
import { useDraftPlaces } from './drafts';
import { Heading } from './Heading';
import { StrayDrafts } from './notes';
import { Overview } from './Overview';
import { useReading, type Detail, type Reading } from './reading';
import { Runs } from './Runs';
import type { ThreadData } from './Thread';
import { Timeline } from './Timeline';
import { Verdicts } from './Verdicts';

const NO_THREADS: ThreadData[] = [];

function Tabs({
  id,
  counts,
}: {
  id: number;
  counts: Record<'Changes' | 'Activity' | 'Runs', number | undefined>;
}): ReactNode {
  const [tab, setTab] = useParam('tab');
  const tabs = Object.entries(counts).map(([label, count], index) => ({
    label,
    count,
    value: index ? label.toLowerCase() : '',
  }));
  useKeys(
    Object.fromEntries(
      tabs.map(({ label, value }, index) => [index + 1, [`Show ${label.toLowerCase()}`, () => setTab(value)]]),
    ),
  );
  const isWriting = useDraftPlaces(id).some(({ file }) => !file);
  return (
    <div className="tabs grow">
      {tabs.map(({ label, count, value }) => (
        <button key={label} aria-current={tab === value || undefined} onClick={() => setTab(value)}>
          {label} {count ? <Badge>{count.toLocaleString('en')}</Badge> : null}
          {value === 'activity' && isWriting && <Badge tone="warn">Unsent</Badge>}
        </button>
      ))}
    </div>
  );
}

function NewRevision({ reading }: { reading: Reading }): ReactNode {
  return (
    <div className="new-revision notice warn" role="alert">
      <span className="grow">This proposal has changed. You are reading an older revision.</span>
      <button onClick={() => reading.show()}>
        Show the new one <kbd aria-hidden="true">r</kbd>
      </button>
    </div>
  );
}

function Proposal({ proposal }: { proposal: Detail }): ReactNode {
  const { id, title } = proposal;
  const reading = useReading(proposal);
  const revisionsRead = useAll('GET /proposals/:id/revisions', { params: { id } });
  const threadsRead = useAll('GET /proposals/:id/comments', { params: { id } });
  const runsRead = useApi('GET /runs', { query: { proposal: id } });
  const [revisions, threads, runs] = [
    revisionsRead.data ?? [],
    threadsRead.data ?? NO_THREADS,
    runsRead.data?.items ?? [],
  ];
  const failed = [threadsRead, revisionsRead].find(({ isLoadingError }) => isLoadingError);
  const [tab, setTab] = useParam('tab');
  const [search, setSearch] = useState('');
  const { diff } = reading;
  const commentOnAll = (): void => {
    setTab('activity');
    focusComposer({});
  };
  useKeys(tab ? { c: ['Comment on the proposal', commentOnAll] } : {});
  useTitle(`#${id} ${title}`);
  return (
    <div className="proposal stack">
      <Heading proposal={proposal} />
      <Overview proposal={proposal} runs={runs} />
      {!diff.isPending && <StrayDrafts id={id} diff={tab ? undefined : diff.data} />}
      <div className="toolbar row">
        <Tabs
          id={id}
          counts={{
            Changes: diff.data?.total,
            Activity: threads.filter(({ resolved }) => !resolved).length,
            Runs: runs.length,
          }}
        />
        {!tab && <DiffTools {...{ proposal, revisions, reading, search, setSearch }} />}
        <Verdicts proposal={proposal} reading={reading} />
      </div>
      {reading.isStale && <NewRevision reading={reading} />}
      <Failed error={failed?.error} retry={failed?.refetch} />
      {!tab && diff.data?.cut && <p className="notice warn">{diff.data.cut}</p>}
      {!tab && (
        <Loaded query={diff}>
          {(diff) => <Changes {...{ proposal, diff, reading, threads, search, commentOnAll }} />}
        </Loaded>
      )}
      {tab === 'activity' && <Timeline {...{ proposal, revisions, threads, runs }} />}
      {tab === 'runs' && (
        <Loaded query={runsRead} empty={<Empty icon="clock" title="No check has run for this proposal" />}>
          {({ items }) => <Runs runs={items} />}
        </Loaded>
      )}
    </div>
  );
}

export default function ProposalPage(): ReactNode {
  const query = useApi('GET /proposals/:id', { params: { id: Number(useParams().id) } });
  // An answer kept from an earlier visit may have an old head, and so choose the wrong revision to start from.
  const fresh = query.isFetchedAfterMount ? query : ({ ...query, data: undefined } as typeof query);
  return <Loaded query={fresh}>{(proposal) => <Proposal proposal={proposal} />}</Loaded>;
}
