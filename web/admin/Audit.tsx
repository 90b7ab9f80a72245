import type { ReactNode } from 'react';
import type { Item } from '../../client';
import { useParam } from '../data/address';
import { api } from '../data/api';
import { usePaged } from '../data/paged';
import { OperationLink } from '../ui/OperationLink';
import { None, Panel } from '../ui/Panel';
import { ParamField } from '../ui/ParamField';
import { Loaded } from '../ui/states';
import { Ago, Plain, Who } from '../ui/text';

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
      <ParamField name="actor" aria-label="Who" placeholder="Who, such as admin" />
      <ParamField name="action" aria-label="Action" placeholder="Action, such as token" />
      <ParamField name="path" aria-label="Path" placeholder="Path, such as /docs" />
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
