import './shell.css';
import { Suspense, useEffect, useState, type ReactNode } from 'react';
import { Link, Route, Switch, useLocation } from 'wouter';
import { queries, SESSION_KEY } from '../data/api';
import { GUEST, MeContext, useSession } from '../data/session';
import { Boundary } from '../ui/Boundary';
import { Toast } from '../ui/Dialog';
import { Empty, Failed, Loaded, Loading } from '../ui/states';
import { PAGES } from './pages';
import { SignIn } from './SignIn';
import { TopBar } from './TopBar';

function CurrentPage(): ReactNode {
  const [address] = useLocation();
  useEffect(() => {
    scrollTo(0, 0);
  }, [address]);
  return (
    <main>
      {/* A page's script may have gone, if the server was upgraded. */}
      <Boundary key={address} fallback={(error) => <Failed error={error} retry={() => location.reload()} />}>
        <Suspense fallback={<Loading />}>
          <Switch>
            {PAGES.flatMap(({ paths, component }) =>
              paths.map((path) => <Route key={path} path={path} component={component} />),
            )}
            <Empty title="There is no such page" icon="alert">
              <Link href="/">Go to the inbox</Link>
            </Empty>
          </Switch>
        </Suspense>
      </Boundary>
    </main>
  );
}

export function App({ linkError }: { linkError?: Error }): ReactNode {
  const session = useSession();
  const name = session.data?.name;
  const [lastName, setLastName] = useState(name);
  const [wantsSignIn, setWantsSignIn] = useState(Boolean(linkError));
  if (name && name !== lastName) setLastName(name);
  // What one token has read is not kept for the next, even if another tab changed the session.
  useEffect(() => {
    if (name !== undefined) return () => queries.removeQueries({ predicate: (one) => one.queryKey !== SESSION_KEY });
  }, [name]);
  return (
    <Loaded query={session}>
      {(me) =>
        !me || (me.name === GUEST.name && wantsSignIn) ? (
          <SignIn hasEnded={Boolean(lastName)} linkError={lastName ? undefined : linkError} />
        ) : (
          <MeContext key={me.name} value={me}>
            <TopBar onSignIn={() => setWantsSignIn(true)} />
            <CurrentPage />
            <Toast />
          </MeContext>
        )
      }
    </Loaded>
  );
}
