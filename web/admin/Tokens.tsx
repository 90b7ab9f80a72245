import { useState, type ReactNode } from 'react';
import type { Item } from '../../client';
import { api, useAll } from '../data/api';
import { reads, useMe } from '../data/session';
import { Confirm, Dialog } from '../ui/Dialog';
import { None, Panel } from '../ui/Panel';
import { Rows } from '../ui/Rows';
import { Loaded } from '../ui/states';
import { Badge, Command, duration, Plain, Who } from '../ui/text';
import { TokenForm, type Minted } from './TokenForm';

type Token = Item<'GET /tokens'>;

const keyOf = ({ name }: Token): string => name;
const heightOf = (): number => 56;

function lifeOf({ state, source, expiresAt }: Token): string {
  if (state !== 'valid') return state;
  if (source === 'settings') return 'from the settings';
  return expiresAt ? `${duration((Date.parse(expiresAt) - Date.now()) / 1000)} left` : 'never expires';
}

function Row({
  token,
  onEdit,
  onSecret,
}: {
  token: Token;
  onEdit: () => void;
  onSecret: (minted: Minted) => void;
}): ReactNode {
  const { name, kind, roles, groups, paths, readPaths, state, source } = token;
  const params = { name };
  const me = useMe();
  // Rotating one's own token would end this session before its new secret was shown.
  const isOwn = me.name === name;
  const rotate = async (): Promise<void> => onSecret(await api.call('POST /tokens/:name/rotate', { params }));
  return (
    <div className="item wrap" role="group" aria-label={name}>
      <div className="grow">
        <div className="row wrap">
          <strong className="clip">
            <Who name={name} />
          </strong>
          {[...roles, ...groups.map((group) => `@${group}`)].map((label) => (
            <Badge key={label} tone={label === 'admin' ? 'accent' : 'neutral'}>
              {label}
            </Badge>
          ))}
        </div>
        <div className="small muted">
          <Plain text={`${kind} · writes ${paths.join(', ')} · reads ${readPaths.join(', ')}`} />
        </div>
      </div>
      <span className={state === 'valid' ? 'small muted' : 'small bad'}>{lifeOf(token)}</span>
      {source === 'minted' && state !== 'revoked' && (
        <div className="row">
          {reads(me, '/') && (
            <button className="quiet" onClick={onEdit}>
              Edit
            </button>
          )}
          {!isOwn && (
            <Confirm className="quiet" label="Rotate" question={`Give ${name} a new secret?`} action={rotate}>
              <p>Its present secret stops working at once.</p>
            </Confirm>
          )}
          <Confirm
            className="quiet"
            label="Revoke"
            question={`Revoke ${name}?`}
            action={() => api.call('DELETE /tokens/:name', { params })}
          >
            <p>It stops working for good, and what it has queued does not land.</p>
          </Confirm>
        </div>
      )}
    </div>
  );
}

export function Tokens(): ReactNode {
  const query = useAll('GET /tokens', {});
  const [filter, setFilter] = useState('');
  const [edited, setEdited] = useState<Token | 'new'>();
  const [minted, setMinted] = useState<Minted>();
  const shown = (query.data ?? [])
    .filter(({ name, roles, paths }) => [name, ...roles, ...paths].some((text) => text.includes(filter)))
    .sort((a, b) => Number(a.state === 'revoked') - Number(b.state === 'revoked'));
  const tools = (
    <>
      <input
        aria-label="Filter tokens"
        placeholder="Name, role or path"
        value={filter}
        onChange={({ target }) => setFilter(target.value)}
      />
      <button className="primary" onClick={() => setEdited('new')}>
        New token
      </button>
    </>
  );
  return (
    <>
      <Panel title="Tokens" aside={tools}>
        <Loaded query={query}>
          {() =>
            shown.length === 0 ? (
              <None>{filter ? 'No token matches.' : 'There are no tokens.'}</None>
            ) : (
              <Rows items={shown} keyOf={keyOf} heightOf={heightOf}>
                {(token) => <Row token={token} onEdit={() => setEdited(token)} onSecret={setMinted} />}
              </Rows>
            )
          }
        </Loaded>
      </Panel>
      {edited && (
        <TokenForm
          token={edited === 'new' ? undefined : edited}
          onSecret={setMinted}
          onClose={() => setEdited(undefined)}
        />
      )}
      {minted && (
        <Dialog title={`The secret of ${minted.name}`} onClose={() => setMinted(undefined)}>
          <p>Copy it now. It cannot be shown again.</p>
          <Command text={minted.secret} />
        </Dialog>
      )}
    </>
  );
}
