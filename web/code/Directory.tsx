import { useMemo, useRef, useState, type ReactNode } from 'react';
import { Link } from 'wouter';
import type { Item } from '../../client';
import { api, useRead } from '../data/api';
import { Icon } from '../ui/Icon';
import { useKeys } from '../ui/keys';
import { None, Panel } from '../ui/Panel';
import { Rows } from '../ui/Rows';
import { Empty, Failed, Loaded } from '../ui/states';
import { Badge, counted, Plain } from '../ui/text';
import { useContents } from './contents';
import { Document, isMarkdown } from './Document';
import { LastCommit } from './History';
import { BY_ID, linkTo, sizeOf, type Place, type Tree } from './place';

type Entry = Item<'GET /tree'>;

const keyOf = ({ path, encodedPath }: Entry): string => encodedPath ?? path;
const heightOf = (): number => 34;

function Row({
  entry,
  place,
  isFocused,
  onFocus,
}: {
  entry: Entry;
  place: Place;
  isFocused: boolean;
  onFocus: () => void;
}): ReactNode {
  const { name, path, type, size, encodedPath } = entry;
  const cells = (
    <>
      <Icon name={type === 'tree' ? 'folder' : 'file'} className={type === 'tree' ? 'accent' : 'muted'} />
      <span className="grow clip">
        <Plain text={name} />
      </span>
      {(type === 'symlink' || type === 'submodule') && <Badge>{type}</Badge>}
      {encodedPath && <Badge>not UTF-8: clone to read it</Badge>}
      {size !== undefined && <span className="small muted">{sizeOf(size)}</span>}
    </>
  );
  const focus = { onFocus, ref: isFocused ? takeFocus : undefined };
  return type === 'submodule' || encodedPath ? (
    <div className="item" tabIndex={-1} {...focus}>
      {cells}
    </div>
  ) : (
    <Link className="item" href={linkTo({ ...place, path })} {...focus}>
      {cells}
    </Link>
  );
}

const takeFocus = (row: HTMLElement | null): void => row?.focus();

function Readme({ place, entry }: { place: Place; entry: Entry }): ReactNode {
  const own = { ...place, path: entry.path };
  return (
    <Panel title={entry.name}>
      <Loaded query={useContents(own, entry.id)}>
        {({ text }) => {
          if (text === undefined) return <None>It is binary, or too large to show.</None>;
          return isMarkdown(entry.name) ? (
            <Document place={own} text={text} />
          ) : (
            <pre className="padded">
              <Plain text={text} />
            </pre>
          );
        }}
      </Loaded>
    </Panel>
  );
}

/** A long directory shows its first entries while the rest load. */
export function Directory({ place, tree }: { place: Place; tree: Tree }): ReactNode {
  const { id, items, next } = tree;
  const readAll = async (): Promise<Entry[]> => [
    ...items,
    ...(await api.all('GET /tree', { query: { ...place, cursor: next ?? undefined } })),
  ];
  const whole = useRead(['entries', place, id], readAll, { ...BY_ID, enabled: next !== null });
  const entries = (next && whole.data) || items;
  const [filter, setFilter] = useState('');
  const [focused, setFocused] = useState<string>();
  const field = useRef<HTMLInputElement>(null);
  const shown = useMemo(
    () =>
      entries
        .filter(({ name }) => name.toLowerCase().includes(filter.toLowerCase()))
        .sort((a, b) => Number(b.type === 'tree') - Number(a.type === 'tree')),
    [entries, filter],
  );
  const cursor = shown.findIndex((entry) => keyOf(entry) === focused);
  const move = (step: number): void => {
    const entry = shown[Math.max(0, cursor + step)];
    if (entry) setFocused(keyOf(entry));
  };
  useKeys({
    j: ['Next entry', () => move(1)],
    k: ['Previous entry', () => move(-1)],
    f: ['Filter the entries by name', () => field.current?.select()],
  });
  const readme = entries.find(({ name, type }) => type === 'file' && /^readme(\.(md|markdown|txt))?$/i.test(name));
  if (entries.length === 0)
    return (
      <Empty title="There are no files yet" icon="folder">
        Clone this directory, and push the first.
      </Empty>
    );
  return (
    <>
      <Failed error={whole.error} retry={whole.refetch} />
      <section className="card panel listing" aria-label="Entries">
        <header className="row wrap">
          <LastCommit place={place} id={id} />
          <input
            ref={field}
            aria-label="Filter by name"
            placeholder={next && !whole.data ? 'Loading the rest…' : `Filter ${counted(entries.length, 'name')}`}
            value={filter}
            onFocus={() => setFocused(undefined)}
            onChange={({ target }) => setFilter(target.value)}
          />
        </header>
        {shown.length === 0 && <None>No name has that in it.</None>}
        <Rows items={shown} keyOf={keyOf} heightOf={heightOf} pinned={cursor}>
          {(entry, index) => (
            <Row entry={entry} place={place} isFocused={index === cursor} onFocus={() => setFocused(keyOf(entry))} />
          )}
        </Rows>
      </section>
      {readme && <Readme place={place} entry={readme} />}
    </>
  );
}
