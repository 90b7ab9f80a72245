import { useState, type ReactNode } from 'react';
import { Link, matchRoute, useLocation, useRouter } from 'wouter';
import { useApi } from '../data/api';
import { useLiveUpdates } from '../data/live';
import { signOut, useMe } from '../data/session';
import icon from '../icon.svg';
import { Dialog, toast } from '../ui/Dialog';
import { listKeys, useKeys, type Keys } from '../ui/keys';
import { Badge, Who } from '../ui/text';
import { PAGES } from './pages';

function Help({ onClose }: { onClose: () => void }): ReactNode {
  const lines: ReturnType<typeof listKeys> = [
    ...listKeys(),
    ['Ctrl Enter', 'Send what you are writing'],
    ['Esc', 'Leave a field or a dialog'],
  ];
  return (
    <Dialog title="Keyboard shortcuts" onClose={onClose}>
      <dl className="shortcuts">
        {lines.map(([keys, help]) => (
          <div key={keys}>
            <dt>{help}</dt>
            <dd>
              {keys.split(' ').map((key) => (
                <kbd key={key}>{key}</kbd>
              ))}
            </dd>
          </div>
        ))}
      </dl>
    </Dialog>
  );
}

export function TopBar({ onSignIn }: { onSignIn: () => void }): ReactNode {
  const me = useMe();
  const isLive = useLiveUpdates();
  const site = useApi('GET /site', {}, { fixed: true }).data;
  const [address, navigate] = useLocation();
  const { parser } = useRouter();
  const [isHelping, setHelping] = useState(false);
  const tabs = PAGES.flatMap(({ tab, paths }) =>
    tab && (tab.isFor?.(me) ?? true)
      ? { ...tab, isCurrent: paths.some((path) => matchRoute(parser, path, address)[0]) }
      : [],
  );
  const keys: Keys = { '?': ['Show these shortcuts', () => setHelping(true)] };
  for (const { key, label, href } of tabs) keys[`g ${key}`] = [`Go to ${label}`, () => navigate(href)];
  useKeys(keys);
  const leave = (): void => void signOut().catch(({ message }: Error) => toast(message));
  return (
    <header className="top-bar">
      <Link href="/" className="brand" aria-label="Trunkline">
        <img src={icon} alt="" width={22} height={22} />
        <span className="wide-only">Trunkline</span>
      </Link>
      <nav className="tabs grow" aria-label="Pages">
        {tabs.map(({ href, label, isCurrent }) => (
          <Link key={href} href={href} aria-current={isCurrent ? 'page' : undefined}>
            {label}
          </Link>
        ))}
      </nav>
      <span role="status">{!isLive && <Badge tone="warn">Reconnecting</Badge>}</span>
      <button className="quiet wide-only" aria-label="Keyboard shortcuts" onClick={() => setHelping(true)}>
        <kbd>?</kbd>
      </button>
      <span className="wide-only">{me.name && <Who name={me.name} />}</span>
      {site?.hasTokens && (
        <button className="quiet" onClick={me.name ? leave : onSignIn}>
          {me.name ? 'Sign out' : 'Sign in'}
        </button>
      )}
      {isHelping && <Help onClose={() => setHelping(false)} />}
    </header>
  );
}
