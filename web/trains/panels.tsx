import type { UseQueryResult } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import type { Answer } from '../../client';
import { links } from '../data/address';
import { useApi } from '../data/api';
import { usePolled } from '../data/polled';
import { Icon } from '../ui/Icon';
import { OperationLink } from '../ui/OperationLink';
import { None, Panel } from '../ui/Panel';
import { NEEDS } from '../ui/standing';
import { Loaded } from '../ui/states';
import { Ago, Badge, duration, Plain, Who } from '../ui/text';

type Props = { query: UseQueryResult<Answer<'GET /queue'>> };

const MOST_SHOWN = 8;

export function Landing({ query }: Props): ReactNode {
  return (
    <Panel title="Landing now" aside={Boolean(query.data?.depth) && <Badge>{query.data?.depth} in the queue</Badge>}>
      <Loaded query={query} empty={<None>The queue is empty.</None>}>
        {({ items }) =>
          items.slice(0, MOST_SHOWN).map(({ id, state, kind, path, requester, operationId, waitedSeconds }) => (
            <div key={id} className="item top">
              <Icon
                name={state === 'running' ? 'clock' : 'circle'}
                className={state === 'running' ? 'accent' : 'muted'}
              />
              <div className="grow">
                <Plain text={`${kind} to ${path}`} />
                <div className="small muted clip">
                  <Who name={requester} /> · <OperationLink id={operationId} />
                </div>
              </div>
              <span className="small muted">{duration(waitedSeconds)}</span>
            </div>
          ))
        }
      </Loaded>
    </Panel>
  );
}

export function Blocked({ query }: Props): ReactNode {
  return (
    <Panel title="Blocked" aside={<Link href={links.inbox({ state: 'blocked' })}>See all</Link>}>
      <Loaded query={query}>
        {({ blocked }) => (
          <>
            {blocked.count === 0 && <None>No proposal is blocked.</None>}
            {blocked.waits.map(({ kind, count, oldestId, oldestSeconds }) => (
              <div key={kind} className="item">
                <Badge>{count}</Badge>
                <span className="grow">{NEEDS[kind]}</span>
                <Link className="small" href={links.proposal(oldestId)}>
                  oldest #{oldestId}, {duration(oldestSeconds)}
                </Link>
              </div>
            ))}
          </>
        )}
      </Loaded>
    </Panel>
  );
}

export function Landed(): ReactNode {
  const query = useApi('GET /proposals', { query: { state: 'integrated', limit: 50 } });
  return (
    <Panel title="Just landed">
      <Loaded query={query} empty={<None>No proposal has landed yet.</None>}>
        {({ items }) =>
          items
            .toSorted((a, b) => b.updatedAt.localeCompare(a.updatedAt))
            .slice(0, MOST_SHOWN)
            .map(({ id, title, updatedAt }) => (
              <Link key={id} className="item" href={links.proposal(id)}>
                <Icon name="passed" className="good" />
                <span className="grow clip">
                  <Plain text={title} />
                </span>
                <span className="small muted">
                  <Ago time={updatedAt} />
                </span>
              </Link>
            ))
        }
      </Loaded>
    </Panel>
  );
}

/** What `trunkline doctor` would say. Faults come first, and the rest is folded. */
export function Health(): ReactNode {
  const query = usePolled('GET /diagnosis', 5, true);
  const checks = query.data?.checks ?? [];
  const rows = (isOk: boolean): ReactNode[] =>
    checks
      .filter(({ ok }) => ok === isOk)
      .map(({ name, detail, hint }, index) => (
        <div key={index} className="item top">
          <Icon name={isOk ? 'passed' : 'failed'} className={isOk ? 'good' : 'bad'} />
          <div className="grow">
            <strong>{name}</strong>{' '}
            <span className="muted">
              <Plain text={detail} />
            </span>
            {hint && <pre>{hint}</pre>}
          </div>
        </div>
      ));
  const [faults, sound] = [rows(false), rows(true)];
  const badge = faults.length > 0 ? <Badge tone="bad">Needs attention</Badge> : <Badge tone="good">Healthy</Badge>;
  return (
    <Panel title="Health" aside={query.isSuccess && badge}>
      <Loaded query={query}>
        {() => (
          <>
            {faults}
            <details className="sound">
              <summary className="muted">
                {sound.length} of {checks.length} checks pass
              </summary>
              {sound}
            </details>
          </>
        )}
      </Loaded>
    </Panel>
  );
}
