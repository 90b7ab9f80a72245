import type { ReactNode } from 'react';
import type { Item } from '../../client';
import { useParam } from '../data/address';
import { api } from '../data/api';
import { usePaged } from '../data/paged';
import { OperationLink } from '../ui/OperationLink';
import { None, Panel } from '../ui/Panel';
import { Loaded } from '../ui/states';
import { Ago, Plain, Who } from '../ui/text';

function Filter({ name, label, example }: { name: string; label: string; example: string }): ReactNode {
  const [value, set] = useParam(name);
  return (
    <input
      aria-label={label}
      placeholder={`${label}, such as ${example}`}
      defaultValue={value}
      onBlur={({ target }) => set(target.value.trim())}
      onKeyDown={({ key, currentTarget }) => key === 'Enter' && set(currentTarget.value.trim())}
    />
  );
}

function Entry({ entry: { at, actor, action, path, operationId, detail } }: { entry: Item<'GET /audit'> }): ReactNode {
  return (
    <details className="audited">
      <summary className="item">
        <span className="clip">
          <Who name={actor} />
        </span>
        <code>{action}</code>
        <span className="clip muted">
          <Plain text={path ?? (typeof detail?.name === 'string' ? detail.name : '')} />
        </span>
        <span className="small muted">
          <Ago time={at} />
        </span>
      </summary>
      <div className="stack padded">
        <span>
          {new Date(at).toLocaleString()} {operationId && <OperationLink id={operationId} />}
        </span>
        {detail && (
          <pre>
            <Plain text={JSON.stringify(detail, null, 2)} />
          </pre>
        )}
      </div>
    </details>
  );
}

export function Audit(): ReactNode {
  const [actor, action, path] = [useParam('actor'), useParam('action'), useParam('path')].map(
    ([value]) => value || undefined,
  );
  const filter = { actor, action, path };
  const [query, more] = usePaged(['audit', filter], (cursor) =>
    api.call('GET /audit', { query: { ...filter, cursor } }),
  );
  const filters = (
    <>
      <Filter name="actor" label="Who" example="admin" />
      <Filter name="action" label="Action" example="token" />
      <Filter name="path" label="Path" example="/docs" />
    </>
  );
  return (
    <>
      <Panel title="Audit log" aside={filters}>
        <Loaded query={query} empty={<None>No entry matches.</None>}>
          {({ items }) => items.map((entry) => <Entry key={entry.id} entry={entry} />)}
        </Loaded>
      </Panel>
      {more}
    </>
  );
}
