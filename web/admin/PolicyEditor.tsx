import { diffLines } from 'diff';
import { useId, useMemo, type ReactNode } from 'react';
import { api, useAction } from '../data/api';
import { usePaged } from '../data/paged';
import { useMe } from '../data/session';
import { useStored } from '../data/stored';
import { toast } from '../ui/Dialog';
import { submitOnControlEnter } from '../ui/keys';
import { None, Panel } from '../ui/Panel';
import { Failed, Loaded } from '../ui/states';
import { Ago, Plain } from '../ui/text';
import { faultsIn, parsePolicy, textOf, type Fault, type Version } from './policy-text';

const EXAMPLE = 'approvals:\n  min: 1\nrequiredChecks:\n  - name: test\n    run: npm test';

/** What has been typed, and the version that it began from. */
type Draft = { text: string; from: number };

/** The text is also laid out unseen behind the field, which gives each line its number and its mark. */
function MarkedField({
  text,
  faults,
  onChange,
}: {
  text: string;
  faults: Fault[];
  onChange: (text: string) => void;
}): ReactNode {
  const id = useId();
  return (
    <>
      <div className="editor">
        <div aria-hidden="true">
          {text.split('\n').map((line, index) => (
            <div key={index} className={faults.some((fault) => fault.line === index + 1) ? 'faulty' : undefined}>
              <span>{line || ' '}</span>
            </div>
          ))}
        </div>
        <textarea
          aria-label="Policy, in YAML"
          aria-invalid={faults.length > 0}
          aria-describedby={id}
          spellCheck={false}
          placeholder={EXAMPLE}
          value={text}
          onChange={({ target }) => onChange(target.value)}
        />
      </div>
      <div id={id} aria-live="polite">
        {faults.map(({ line, message }, index) => (
          <p key={index} className="item bad">
            <Plain text={`Line ${line}: ${message}`} />
          </p>
        ))}
      </div>
    </>
  );
}

function Editor({
  path,
  current,
  draft,
  setDraft,
}: {
  path: string;
  current?: Version;
  draft?: Draft;
  setDraft: (draft?: Draft) => void;
}): ReactNode {
  const version = current?.version ?? 0;
  const { text, from } = draft ?? { text: textOf(current), from: version };
  const parsed = useMemo(() => parsePolicy(text), [text]);
  const save = useAction(() => api.call('PUT /policies', { query: { path }, body: parsed.document }));
  const refused = faultsIn(save.error, text);
  const canSave = draft && parsed.faults.length === 0 && !save.isPending;
  const change = (next?: Draft): void => {
    setDraft(next);
    save.reset();
  };
  const onSuccess = (saved: Version): void => {
    setDraft(undefined);
    toast(`The policy of ${path} is at version ${saved.version}.`);
  };
  const buttons = (
    <>
      {draft && (
        <button type="button" onClick={() => change(undefined)}>
          Discard
        </button>
      )}
      <button className="primary" disabled={!canSave}>
        {draft && current && !text.trim() ? 'Lift the policy' : 'Save'}
      </button>
    </>
  );
  return (
    <form
      onKeyDown={submitOnControlEnter}
      onSubmit={(event) => {
        event.preventDefault();
        if (canSave) save.mutate(undefined, { onSuccess });
      }}
    >
      <Panel title={<Plain text={`Policy of ${path}`} />} aside={buttons}>
        {from !== version && !save.isPending && (
          <p className="notice warn" role="alert">
            {current?.author} saved version {version} while you were editing. Saving replaces it.
          </p>
        )}
        <MarkedField
          text={text}
          faults={[...parsed.faults, ...refused]}
          onChange={(next) => change({ text: next, from })}
        />
        {refused.length === 0 && <Failed error={save.error} />}
        {save.data?.warnings.map((warning) => (
          <p key={warning} className="notice warn">
            <Plain text={warning} />
          </p>
        ))}
      </Panel>
    </form>
  );
}

function Change({ before, after }: { before: string; after: string }): ReactNode {
  return (
    <pre className="policy-change">
      {diffLines(before, after).map(({ value, added, removed }, index) => (
        <span key={index} className={added ? 'good' : removed ? 'bad' : 'muted'}>
          <Plain text={value.replace(/^(?=.)/gm, added ? '+ ' : removed ? '− ' : '  ')} />
        </span>
      ))}
    </pre>
  );
}

/** A directory's policy and its history. What is typed outlives a reload. */
export function PolicyEditor({ path }: { path: string }): ReactNode {
  const [history, more] = usePaged(['policy history', path], (cursor) =>
    api.call('GET /policies/history', { query: { path, cursor, limit: 20 } }),
  );
  const [stored, store] = useStored(`policy:${useMe().name}:${path}`);
  const draft = stored ? (JSON.parse(stored) as Draft) : undefined;
  const setDraft = (next?: Draft): void => store(next ? JSON.stringify(next) : '');
  return (
    <Loaded query={history}>
      {({ items, next }) => (
        <div className="policy-columns">
          <Editor path={path} current={items[0]} draft={draft} setDraft={setDraft} />
          <Panel title="History">
            {items.length === 0 && <None>This directory has never had a policy.</None>}
            {items.slice(0, next ? -1 : undefined).map((one, index) => (
              <div key={one.version} className="item top">
                <div className="grow">
                  <div className="row">
                    <strong>Version {one.version}</strong>
                    <span className="grow small muted">
                      by {one.author}, <Ago time={one.createdAt} />
                    </span>
                    {index > 0 && (
                      <button
                        className="quiet"
                        onClick={() => setDraft({ text: textOf(one), from: items[0]?.version ?? 0 })}
                      >
                        Edit from here
                      </button>
                    )}
                  </div>
                  <Change before={textOf(items[index + 1])} after={textOf(one)} />
                </div>
              </div>
            ))}
            {more && <div className="item">{more}</div>}
          </Panel>
        </div>
      )}
    </Loaded>
  );
}
