import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { links } from '../data/address';
import { api, useApi } from '../data/api';
import { usePaged } from '../data/paged';
import { covers } from '../data/paths';
import { can, useMe } from '../data/session';
import { Icon } from '../ui/Icon';
import { None, Panel } from '../ui/Panel';
import { PolicyRules } from '../ui/PolicyRules';
import { standingOf } from '../ui/standing';
import { Loaded } from '../ui/states';
import { Badge, Command, duration, Plain, short, Who } from '../ui/text';

type Props = { path: string };

const FEW = 5;

/** No character of a directory's name is left that a shell would act on. */
function cloneCommand(path: string): string {
  const encoded = path.replace(/[^\w./-]/gu, (one) =>
    one < '\x80' ? `%${one.charCodeAt(0).toString(16).padStart(2, '0')}` : encodeURIComponent(one),
  );
  return `git clone ${location.origin}${encoded}.git${path === '/' ? ' monorepo' : ''}`;
}

function Proposals({ path }: Props): ReactNode {
  const query = useApi('GET /proposals', { query: { path, state: 'active', limit: FEW } });
  return (
    <Panel title="Proposals" aside={<Link href={links.inbox({ path, state: 'active' })}>See all</Link>}>
      <Loaded query={query} empty={<None>None is under way here.</None>}>
        {({ items }) =>
          items.map((proposal) => {
            const { icon, tone, label } = standingOf(proposal);
            return (
              <Link key={proposal.id} className="item" href={links.proposal(proposal.id)} title={label}>
                <Icon name={icon} className={tone} />
                <span className="grow clip">
                  <Plain text={proposal.title} />
                </span>
              </Link>
            );
          })
        }
      </Loaded>
    </Panel>
  );
}

function Policies({ path }: Props): ReactNode {
  const query = useApi('GET /policies', { query: { path } });
  const me = useMe();
  const governing = query.data?.items.filter((policy) => covers(policy.path, path)) ?? [];
  return (
    <Panel title="Policy" aside={can(me) && <Link href={links.policy(path)}>Edit</Link>}>
      <Loaded query={query}>
        {({ items }) => (
          <>
            {governing.length === 0 && (
              <None>{items.length > 0 ? 'Only directories below have rules.' : 'Whoever may push here can land.'}</None>
            )}
            {governing.map((policy) => (
              <div key={policy.path} className="item top">
                <div className="grow">
                  <Plain text={`For ${policy.path}`} />
                  <PolicyRules document={policy.document} />
                </div>
              </div>
            ))}
          </>
        )}
      </Loaded>
    </Panel>
  );
}

function Refs({ path, route, title }: Props & { route: 'GET /branches' | 'GET /tags'; title: string }): ReactNode {
  const [query, more] = usePaged(
    [route, path],
    (cursor): Promise<{ items: { name: string; commit: string; protected?: boolean }[]; next: string | null }> =>
      api.call(route, { query: { path, cursor, limit: 2 * FEW } }),
  );
  return (
    <Panel title={title}>
      <Loaded
        query={query}
        empty={<None>{route === 'GET /tags' ? 'This directory has none.' : 'There is only main.'}</None>}
      >
        {({ items }) =>
          items.map((ref) => (
            <Link
              key={ref.name}
              className="item"
              href={links.code(path, { rev: `refs/${route === 'GET /tags' ? 'tags' : 'heads'}/${ref.name}` })}
            >
              <span className="grow clip">
                <Plain text={ref.name} />
              </span>
              {ref.protected && <Badge>protected</Badge>}
              <code className="small muted">{short(ref.commit)}</code>
            </Link>
          ))
        }
      </Loaded>
      {more && <div className="item">{more}</div>}
    </Panel>
  );
}

function Leases({ path }: Props): ReactNode {
  return (
    <Panel title="Leases">
      <Loaded query={useApi('GET /leases', { query: { path } })} empty={<None>Nobody has claimed anything here.</None>}>
        {({ items }) =>
          items.map(({ id, scope, mode, holder, reason, expiresAt }) => (
            <div key={id} className="item top">
              <div className="grow">
                <Plain text={reason ? `${scope}: ${reason}` : scope} />
                <div className="small muted clip">
                  <Who name={holder} /> · {duration((Date.parse(expiresAt) - Date.now()) / 1000)} left
                </div>
              </div>
              <Badge tone={mode === 'exclusive' ? 'warn' : 'neutral'}>{mode}</Badge>
            </div>
          ))
        }
      </Loaded>
    </Panel>
  );
}

/** What someone who is about to work in a directory needs to know. */
export function About({ path }: Props): ReactNode {
  return (
    <aside className="stack" aria-label="About this directory">
      <Command text={cloneCommand(path)} />
      <Proposals path={path} />
      <Policies path={path} />
      <Leases path={path} />
      <Refs path={path} route="GET /branches" title="Branches" />
      <Refs path={path} route="GET /tags" title="Tags" />
    </aside>
  );
}
