import './admin.css';
import type { ComponentType, ReactNode } from 'react';
import { Link, useParams } from 'wouter';
import { useApi } from '../data/api';
import { can, useMe } from '../data/session';
import { HardStop, QueueSwitch } from '../ui/QueueState';
import { Empty } from '../ui/states';
import { useTitle } from '../ui/text';
import { Audit } from './Audit';
import { Policies } from './Policies';
import { Mirrors, Runners, Webhooks } from './services';
import { Tokens } from './Tokens';

const SECTIONS: { name: string; label: string; Section: ComponentType }[] = [
  { name: 'tokens', label: 'Tokens', Section: Tokens },
  { name: 'policies', label: 'Policies', Section: Policies },
  { name: 'runners', label: 'Runners', Section: Runners },
  { name: 'mirrors', label: 'Mirrors', Section: Mirrors },
  { name: 'webhooks', label: 'Webhooks', Section: Webhooks },
  { name: 'audit', label: 'Audit log', Section: Audit },
];

export default function AdminPage(): ReactNode {
  const me = useMe();
  const { section = me.paths.includes('/') ? 'tokens' : 'policies' } = useParams<{ section?: string }>();
  const queue = useApi('GET /queue', {}).data;
  const current = SECTIONS.find(({ name }) => name === section);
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
        {SECTIONS.map(({ name, label }) => (
          <Link key={name} href={`/admin/${name}`} aria-current={name === section ? 'page' : undefined}>
            {label}
          </Link>
        ))}
      </nav>
      {current ? <current.Section /> : <Empty title="There is no such section" icon="alert" />}
    </div>
  );
}
