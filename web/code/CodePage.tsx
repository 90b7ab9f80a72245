import './code-page.css';
import { Fragment, useRef, type ReactNode } from 'react';
import { Link, Redirect, useLocation } from 'wouter';
import { links, useParam } from '../data/address';
import { refusalOf } from '../data/api';
import { namesOf, parentOf, pathOf } from '../data/paths';
import { readBelow, useMe } from '../data/session';
import { Icon } from '../ui/Icon';
import { useKeys } from '../ui/keys';
import { Panel } from '../ui/Panel';
import { Empty, Loaded } from '../ui/states';
import { Plain, short, useTitle } from '../ui/text';
import { About } from './About';
import { Directory } from './Directory';
import { File } from './File';
import { History } from './History';
import { linkTo, useFound, usePlace, type Place } from './place';
import { Search } from './Search';

function Crumbs({ place }: { place: Place }): ReactNode {
  const names = namesOf(place.path);
  const me = useMe();
  return (
    <h1 className="crumbs grow">
      {['Code', ...names].map((name, depth) => {
        const [path, label] = [pathOf(names.slice(0, depth)), <Plain key={depth} text={name} />];
        if (depth === names.length) return label;
        const leadsBackHere = readBelow(me, path).length === 1;
        return (
          <Fragment key={depth}>
            {leadsBackHere ? (
              <span className="muted">{label}</span>
            ) : (
              <Link href={linkTo({ ...place, path })}>{label}</Link>
            )}
            <span className="muted"> / </span>
          </Fragment>
        );
      })}
    </h1>
  );
}

/** Says which revision is shown, unless it is main. */
function Elsewhere({ place: { path, rev, proposal } }: { place: Place }): ReactNode {
  if (!proposal && (rev ?? 'main') === 'main') return null;
  return (
    <div className="notice accent">
      <Icon name="commit" />
      <p className="grow">
        This is the code at{' '}
        {proposal ? (
          <Link href={links.proposal(proposal)}>proposal #{proposal}</Link>
        ) : (
          <strong>
            <Plain text={rev?.replace(/^[0-9a-f]{40}$/, short) ?? ''} />
          </strong>
        )}
        . <Link href={links.code(path)}>Go to main</Link>
      </p>
    </div>
  );
}

function Fields({ place }: { place: Place }): ReactNode {
  const [, navigate] = useLocation();
  const [[q], [view]] = [useParam('q'), useParam('view')];
  const search = useRef<HTMLInputElement>(null);
  useKeys({
    '/': ['Search the code here', () => search.current?.select()],
    u: ['Go up a directory', () => navigate(linkTo({ ...place, path: parentOf(place.path) }))],
  });
  const goToRevision = (form: FormData): void =>
    navigate(linkTo({ path: place.path, rev: (form.get('rev') as string).trim() }, { view, q }));
  return (
    <div className="code-fields row">
      <form action={goToRevision}>
        <input
          name="rev"
          aria-label="Revision"
          title="A branch, a tag or a commit's full id"
          placeholder="main"
          defaultValue={place.rev}
        />
      </form>
      <form className="grow" role="search" action={(form) => navigate(linkTo(place, { q: form.get('q') as string }))}>
        <input
          key={q}
          ref={search}
          name="q"
          type="search"
          aria-label="Search the code here"
          placeholder="Search the code here"
          defaultValue={q}
        />
      </form>
    </div>
  );
}

function Contents({ place }: { place: Place }): ReactNode {
  const [[view], [q]] = [useParam('view'), useParam('q')];
  const found = useFound(place);
  const isFile = found.data?.type === 'file';
  const tabs = { '': isFile ? 'File' : 'Files', ...(isFile && { blame: 'Blame' }), history: 'History' };
  const isGone = refusalOf(found.error)?.code === 'NOT_FOUND';
  const body = (): ReactNode => {
    if (q) return <Search key={q} place={place} q={q} />;
    if (view === 'history' && (isGone || found.data)) return <History place={place} id={found.data?.id} />;
    if (isGone) {
      return (
        <Empty title="Nothing is at this path" icon="folder">
          Its history shows whether something was. To make a directory here, clone it and push.
        </Empty>
      );
    }
    return (
      <Loaded query={found}>
        {(it) =>
          it.type === 'file' ? (
            <File place={place} blob={it} hasBlame={view === 'blame'} />
          ) : (
            <Directory place={place} tree={it} />
          )
        }
      </Loaded>
    );
  };
  const hasAbout = !q && (isGone || found.data?.type === 'tree');
  return (
    <>
      <nav className="tabs" aria-label="Views">
        {Object.entries(tabs).map(([name, label]) => (
          <Link key={name} href={linkTo(place, { view: name })} aria-current={!q && name === view ? 'page' : undefined}>
            {label}
          </Link>
        ))}
        {q && <span aria-current="page">Search</span>}
      </nav>
      <div className={hasAbout ? 'beside' : undefined}>
        <div className="stack">{body()}</div>
        {hasAbout && <About path={place.path} />}
      </div>
    </>
  );
}

export default function CodePage(): ReactNode {
  const place = usePlace();
  const inside = readBelow(useMe(), place.path);
  useTitle(place.path === '/' ? 'Code' : place.path);
  if (inside[0] && inside.length === 1) return <Redirect replace href={linkTo({ ...place, path: inside[0] })} />;
  return (
    <div key={linkTo(place)} className="page stack" ref={scrollToTop}>
      <div className="row wrap">
        <Crumbs place={place} />
        {inside.length === 0 && <Fields place={place} />}
      </div>
      <Elsewhere place={place} />
      {inside.length === 0 ? (
        <Contents place={place} />
      ) : (
        <Panel title="What your token reads here">
          {inside.map((path) => (
            <Link key={path} className="item" href={linkTo({ ...place, path })}>
              <Icon name="folder" className="accent" />
              <Plain text={path} />
            </Link>
          ))}
        </Panel>
      )}
    </div>
  );
}

function scrollToTop(page: Element | null): void {
  if (page) scrollTo(0, 0);
}
