import type { ReactNode } from 'react';
import type { Item } from '../../client';
import { api, useAction } from '../data/api';
import { Dialog } from '../ui/Dialog';
import { submitOnControlEnter } from '../ui/keys';
import { Failed } from '../ui/states';

type Token = Item<'GET /tokens'>;
export type Minted = { name: string; secret: string };

const DAY_SECONDS = 86_400;
const KINDS: Token['kind'][] = ['agent', 'user', 'service'];
const ROLES: Record<Token['roles'][number], string> = {
  push: 'pushes and proposes',
  review: 'approves changes',
  runner: 'runs checks',
  worktree: 'has managed checkouts',
  admin: 'does everything',
};

/** A field that is left empty takes the server's default, or stays as it was. */
function rightsIn(
  form: FormData,
): Partial<Pick<Token, 'paths' | 'readPaths' | 'roles' | 'groups'>> & { ttlSeconds?: number } {
  const listIn = (field: string, between: RegExp): string[] =>
    (form.get(field) as string)
      .split(between)
      .map((one) => one.trim())
      .filter(Boolean);
  const [paths, readPaths] = [listIn('paths', /\n/), listIn('readPaths', /\n/)];
  return {
    paths: paths.length > 0 ? paths : undefined,
    readPaths: readPaths.length > 0 ? readPaths : undefined,
    roles: form.getAll('roles') as Token['roles'],
    groups: listIn('groups', /[\s,]/),
    ttlSeconds: Number(form.get('days')) * DAY_SECONDS || undefined,
  };
}

function Fields({ token }: { token?: Token }): ReactNode {
  return (
    <div className="form-grid">
      {!token && (
        <>
          <label className="field">
            Name
            <input name="name" required autoComplete="off" data-focus />
          </label>
          <label className="field">
            Kind
            <select name="kind">
              {KINDS.map((kind) => (
                <option key={kind}>{kind}</option>
              ))}
            </select>
          </label>
        </>
      )}
      <label className="field">
        Writes in
        <textarea
          name="paths"
          placeholder={'One directory to a line.\nEmpty: wherever you do.'}
          defaultValue={token?.paths.join('\n')}
          required={Boolean(token)}
        />
      </label>
      <label className="field">
        Reads in
        <textarea
          name="readPaths"
          placeholder={'One directory to a line.\nEmpty: wherever you do.'}
          defaultValue={token?.readPaths.join('\n')}
          required={Boolean(token)}
        />
      </label>
      <fieldset>
        <legend>Roles</legend>
        {Object.entries(ROLES).map(([role, meaning]) => (
          <label key={role} className="row">
            <input
              type="checkbox"
              name="roles"
              value={role}
              defaultChecked={(token?.roles ?? ['push']).some((one) => one === role)}
            />
            {role} <span className="muted small">{meaning}</span>
          </label>
        ))}
      </fieldset>
      <div className="stack">
        <label className="field">
          Groups
          <input name="groups" placeholder="None" defaultValue={token?.groups.join(', ')} />
        </label>
        <label className="field">
          Days until it expires
          <input name="days" type="number" min={1} placeholder={token ? 'Unchanged' : '30'} />
        </label>
      </div>
    </div>
  );
}

interface TokenFormProps {
  /** The one to change. Without it, the form mints one. */
  token?: Token;
  onSecret: (minted: Minted) => void;
  onClose: () => void;
}

export function TokenForm({ token, onSecret, onClose }: TokenFormProps): ReactNode {
  const save = useAction(async (form: FormData) => {
    const rights = rightsIn(form);
    const identity = { name: form.get('name') as string, kind: form.get('kind') as Token['kind'] };
    if (token) await api.call('PATCH /tokens/:name', { params: { name: token.name }, body: rights });
    else onSecret(await api.call('POST /tokens', { body: { ...identity, ...rights } }));
    onClose();
  });
  return (
    <Dialog title={token ? `Edit ${token.name}` : 'New token'} onClose={onClose}>
      <form
        className="stack"
        onKeyDown={submitOnControlEnter}
        onSubmit={(event) => {
          event.preventDefault();
          save.mutate(new FormData(event.currentTarget));
        }}
      >
        <Fields token={token} />
        <Failed error={save.error} />
        <footer className="row end">
          <button type="button" onClick={onClose}>
            Cancel
          </button>
          <button className="primary" disabled={save.isPending}>
            {token ? 'Save' : 'Create'}
          </button>
        </footer>
      </form>
    </Dialog>
  );
}
