import './admin.css';
import type { ComponentType, ReactNode } from 'react';
import { Link, useParams } from 'wouter';
import { useApi } from '../data/api';
import { can, reads, useMe } from '../data/session';
import { HardStop, QueueSwitch } from '../ui/QueueState';
import { Empty } from '../ui/states';
import { useTitle } from '../ui/text';
import { Audit } from './Audit';
import { Policies } from './Policies';
import { Mirrors, Runners, Webhooks } from './services';
import { Tokens } from './Tokens';

/** One that `isServerWide` needs a token that reads `/`. */
const SECTIONS: { name: string; label: string; Section: ComponentType; isServerWide?: true }[] = [
  { name: 'tokens', label: 'Tokens', Section: Tokens },
  { name: 'policies', label: 'Policies', Section: Policies },
  { name: 'runners', label: 'Runners', Section: Runners, isServerWide: true },
  { name: 'mirrors', label: 'Mirrors', Section: Mirrors, isServerWide: true },
  { name: 'webhooks', label: 'Webhooks', Section: Webhooks, isServerWide: true },
  { name: 'audit', label: 'Audit log', Section: Audit, isServerWide: true },
];

export default function AdminPage(): ReactNode {
  const me = useMe();
  const { section = me.paths.includes('/') ? 'tokens' : 'policies' } = useParams<{ section?: string }>();
  const queue = useApi('GET /queue', {}).data;
  const current = SECTIONS.find(({ name }) => name === section);
  const offered = SECTIONS.filter(({ isServerWide }) => !isServerWide || reads(me, '/'));
  useTitle(current?.label ?? 'Admin');
  if (!can(me))
    return (
      <Empty title="This page is for admins" icon="alert">
        Your token does not have the admin role.
      </Empty>
    );
  return (
    <div className="page stack">
      <div className="row">
        <h1 className="grow">Admin</h1>
        <QueueSwitch queue={queue} />
      </div>
      <HardStop queue={queue} />
      <nav className="tabs" aria-label="Sections">
        {offered.map(({ name, label }) => (
          <Link key={name} href={`/admin/${name}`} aria-current={name === section ? 'page' : undefined}>
            {label}
          </Link>
        ))}
      </nav>
      {current ? <current.Section /> : <Empty title="There is no such section" icon="alert" />}
    </div>
  );
}
