import type { ReactNode } from 'react';
import { Link } from 'wouter';
import type { Item } from '../../client';
import { useParam } from '../data/address';
import { api } from '../data/api';
import { usePaged } from '../data/paged';
import { Panel } from '../ui/Panel';
import { Empty, Loaded } from '../ui/states';
import { counted, Plain } from '../ui/text';
import { linkTo, type Place } from './place';

type Match = Item<'GET /search'>;

function Marked({ text, sought, ignoreCase }: { text: string; sought: string; ignoreCase: boolean }): ReactNode {
  const literal = sought.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
  return text.split(new RegExp(`(${literal})`, ignoreCase ? 'i' : '')).map((part, index) =>
    index % 2 ? (
      <mark key={index}>
        <Plain text={part} />
      </mark>
    ) : (
      <Plain key={index} text={part} />
    ),
  );
}

function byFile(matches: Match[]): [string, Match[]][] {
  const files = new Map<string, Match[]>();
  for (const match of matches) files.set(match.path, [...(files.get(match.path) ?? []), match]);
  return [...files];
}

function Choice({ name, label }: { name: string; label: string }): ReactNode {
  const [value, set] = useParam(name);
  return (
    <button aria-pressed={Boolean(value)} onClick={() => set(value ? '' : 'on')}>
      {label}
    </button>
  );
}

/** The results are of the moment of searching: a search is too costly to repeat after every landing. */
export function Search({ place, q }: { place: Place; q: string }): ReactNode {
  const [[regex], [exact], [glob, setGlob]] = [useParam('regex'), useParam('case'), useParam('glob')];
  const query = { ...place, q, regex: Boolean(regex), ignoreCase: !exact, glob: glob || undefined };
  const [found, more] = usePaged(
    ['search', query],
    (cursor) => api.call('GET /search', { query: { ...query, cursor } }),
    { fixed: true },
  );
  const files = byFile(found.data?.items ?? []);
  return (
    <>
      <div className="row wrap">
        <span className="grow muted search-count" role="status">
          {found.data &&
            `${more ? 'The first ' : ''}${counted(found.data.items.length, 'line')} in ${counted(files.length, 'file')}`}
        </span>
        <form action={(form) => setGlob(form.get('glob') as string)}>
          <input name="glob" aria-label="Only files that match" placeholder="Files, such as *.ts" defaultValue={glob} />
        </form>
        <Choice name="case" label="Match case" />
        <Choice name="regex" label="Pattern" />
      </div>
      {found.data?.cut && <p className="notice warn">{found.data.cut}</p>}
      <Loaded query={found} empty={<Empty title="No line matches" icon="file" />}>
        {() =>
          files.map(([path, matches]) => (
            <Panel
              key={path}
              title={
                <Link href={linkTo({ ...place, path })}>
                  <Plain text={path} />
                </Link>
              }
            >
              {matches.map(({ line, text }) => (
                <Link key={line} className="match" href={linkTo({ ...place, path }, { line })}>
                  <code className="muted">{line}</code>
                  <pre>{regex ? <Plain text={text} /> : <Marked text={text} sought={q} ignoreCase={!exact} />}</pre>
                </Link>
              ))}
            </Panel>
          ))
        }
      </Loaded>
      {more}
    </>
  );
}
