import './runs.css';
import { useState, type ReactNode } from 'react';
import { api, useAction } from '../data/api';
import { can, useMe } from '../data/session';
import { Confirm } from '../ui/Dialog';
import { Icon } from '../ui/Icon';
import { RunIcon, type Run } from '../ui/standing';
import { Failed } from '../ui/states';
import { Ago, Badge, duration, Plain } from '../ui/text';
import { RunLog } from '../viewers/RunLog';

function RunCard({ run, isOpen, onToggle }: { run: Run; isOpen: boolean; onToggle: () => void }): ReactNode {
  const { id, check, path, state, reason, flaky, proposals, createdAt, startedAt, finishedAt } = run;
  const params = { id };
  const retry = useAction(() => api.call('POST /runs/:id/retry', { params }));
  const mayAct = can(useMe(), 'push', 'review');
  const took = startedAt && finishedAt && ` in ${duration((Date.parse(finishedAt) - Date.parse(startedAt)) / 1000)}`;
  return (
    <section className="card">
      <header className="run row wrap">
        <button className="quiet" aria-expanded={isOpen} onClick={onToggle}>
          <Icon name={isOpen ? 'down' : 'right'} />
          <RunIcon state={state} />
          <strong>
            <Plain text={check} />
          </strong>
        </button>
        <span className="grow muted">
          <Plain text={`Run ${id} for ${path}: ${state}${took ?? ''}${reason ? `, as ${reason}` : ''}`} /> ·{' '}
          <Ago time={createdAt} />
        </span>
        {flaky && <Badge tone="warn">Flaky</Badge>}
        {proposals.length > 1 && <Badge>Batch of {proposals.length}</Badge>}
        {mayAct && (state === 'failed' || state === 'cancelled') && (
          <button disabled={retry.isPending} onClick={() => retry.mutate()}>
            Retry
          </button>
        )}
        {mayAct && (state === 'queued' || state === 'running') && (
          <Confirm
            label="Stop"
            question={`Stop run ${id}?`}
            action={() => api.call('POST /runs/:id/cancel', { params })}
          >
            <p>The proposal that needs it is rejected, until the run is retried.</p>
          </Confirm>
        )}
      </header>
      <Failed error={retry.error} />
      {isOpen && <RunLog run={run} />}
    </section>
  );
}

/** One log is open at a time, since a live one holds one of the browser's few connections. */
export function Runs({ runs }: { runs: Run[] }): ReactNode {
  const [chosen, setChosen] = useState<number>();
  const open = chosen ?? runs[0]?.id;
  return (
    <div className="stack">
      {runs.map((run) => (
        <RunCard
          key={run.id}
          run={run}
          isOpen={run.id === open}
          onToggle={() => setChosen(run.id === open ? 0 : run.id)}
        />
      ))}
    </div>
  );
}
