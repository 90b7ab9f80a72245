import { lazy, type ComponentType } from 'react';
import { Inbox } from '../inbox/Inbox';
import { can, type Me } from '../data/session';

export interface Page {
  /** Patterns of addresses below `/-`. The component reads their parts with `useParams`. */
  paths: string[];
  component: ComponentType;
  /** Its place in the top bar. `g` and then `key` goes there. */
  tab?: { label: string; href: string; key: string; isFor?: (me: Me) => boolean };
}

/** Load all but the first with `lazy`, so that their scripts are fetched when they are opened. */
export const PAGES: Page[] = [
  { paths: ['/'], component: Inbox, tab: { label: 'Inbox', href: '/', key: 'i' } },
  { paths: ['/proposals/:id'], component: lazy(() => import('../proposal/ProposalPage')) },
  {
    paths: ['/code'],
    component: lazy(() => import('../code/CodePage')),
    tab: { label: 'Code', href: '/code', key: 'c' },
  },
  { paths: ['/commits/:id'], component: lazy(() => import('../code/CommitPage')) },
  {
    paths: ['/trains'],
    component: lazy(() => import('../trains/TrainsPage')),
    tab: { label: 'Trains', href: '/trains', key: 't' },
  },
  {
    paths: ['/admin/:section?'],
    component: lazy(() => import('../admin/AdminPage')),
    tab: { label: 'Admin', href: '/admin', key: 'a', isFor: (me) => can(me) },
  },
];
