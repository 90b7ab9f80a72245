// The things outside the server that it works with: runners, mirrors and webhook receivers.
import type { ReactNode } from 'react';
import type { Item } from '../../client';
import { api } from '../data/api';
import { usePolled } from '../data/polled';
import { Confirm } from '../ui/Dialog';
import { Panel } from '../ui/Panel';
import { Empty, Loaded } from '../ui/states';
import { Ago, Badge, Command, counted, duration, Plain } from '../ui/text';

const POLL_SECONDS = 3;

interface ServiceProps {
  name: string;
  about: string;
  /** What it is doing now. */
  work?: string[];
  /** Its last error, shown for as long as it keeps failing. */
  trouble?: { failures: number; lastError: string | null; lastErrorAt: string | null };
  children: ReactNode;
}

function Service({ name, about, work, trouble, children }: ServiceProps): ReactNode {
  return (
    <div className="item wrap" role="group" aria-label={name}>
      <div className="grow">
        <strong>
          <Plain text={name} />
        </strong>
        <div className="small muted">
          <Plain text={about} />
        </div>
        {work && (
          <div className="rules">
            {work.map((one) => (
              <Badge key={one} tone="accent">
                <Plain text={one} />
              </Badge>
            ))}
          </div>
        )}
        {trouble?.lastErrorAt && trouble.failures > 0 && (
          <div className="small bad">
            <Plain text={trouble.lastError ?? ''} /> · <Ago time={trouble.lastErrorAt} /> ·{' '}
            {counted(trouble.failures, 'failure')} in a row
          </div>
        )}
      </div>
      {children}
    </div>
  );
}

export function Runners(): ReactNode {
  const empty = (
    <Empty title="No runner is at work" icon="clock">
      A runner tests the changes that wait for a check.
      <Command text="TRUNKLINE_TOKEN=$(trunkline token create ci --kind service --role runner) trunkline runner" />
    </Empty>
  );
  return (
    <Panel title="Runners">
      <Loaded query={usePolled('GET /runners', POLL_SECONDS)} empty={empty}>
        {({ items }) =>
          items.map(({ name, token, paths, jobs, running }, index) => (
            <Service
              key={index}
              name={name}
              about={`Token ${token}, for ${paths.join(', ')}`}
              work={running.map(({ id, check, path }) => `run ${id}: ${check} of ${path}`)}
            >
              <meter aria-label="Busy jobs" max={jobs} value={running.length} />
              <span className="small muted">
                {running.length} of {counted(jobs, 'job')} busy
              </span>
            </Service>
          ))
        }
      </Loaded>
    </Panel>
  );
}

export function Mirrors(): ReactNode {
  const empty = (
    <Empty title="There are no mirrors" icon="copy">
      The setting “mirrors” keeps a copy of a directory on another Git host.
    </Empty>
  );
  return (
    <Panel title="Mirrors">
      <Loaded query={usePolled('GET /mirrors', POLL_SECONDS)} empty={empty}>
        {({ items }) =>
          items.map((mirror) => (
            <Service key={mirror.name} name={mirror.name} about={`${mirror.path} to ${mirror.url}`} trouble={mirror}>
              <Badge tone={mirror.failures > 0 ? 'bad' : mirror.behind > 0 ? 'warn' : 'good'}>
                {mirror.behind > 0
                  ? `${duration(mirror.lagSeconds)} behind`
                  : mirror.failures > 0
                    ? 'Failing'
                    : 'Up to date'}
              </Badge>
            </Service>
          ))
        }
      </Loaded>
    </Panel>
  );
}

function Webhook({ hook }: { hook: Item<'GET /webhooks'> }): ReactNode {
  const { name, origin, types, paths, position, behind, missed, failures, stopped, retryAfterSeconds } = hook;
  const params = { name };
  const about = `${types?.join(', ') ?? 'All events'} in ${paths?.join(', ') ?? '/'} to ${origin}`;
  const skip = (): Promise<unknown> =>
    api.call('PUT /webhooks/:name/position', { params, body: { position: position + 1 } });
  return (
    <Service name={name} about={about} trouble={hook}>
      {missed > 0 && <Badge tone="warn">{missed} missed</Badge>}
      <Badge tone={stopped || failures > 0 ? 'bad' : behind > 0 ? 'warn' : 'good'}>
        {stopped ? 'Stopped' : behind > 0 ? `${counted(behind, 'event')} behind` : 'Up to date'}
      </Badge>
      {(stopped || retryAfterSeconds > 0) && (
        <Confirm
          label="Deliver again"
          question={`Deliver to ${name} again?`}
          action={() => api.call('POST /webhooks/:name/resume', { params })}
        >
          <p>Delivery goes on from event {position + 1}.</p>
        </Confirm>
      )}
      {failures > 0 && (
        <Confirm key={position} label="Skip the event" question={`Skip event ${position + 1}?`} action={skip}>
          <p>{name} will not get it, and delivery goes on with the next.</p>
        </Confirm>
      )}
    </Service>
  );
}

export function Webhooks(): ReactNode {
  const empty = (
    <Empty title="There are no webhooks" icon="comment">
      The setting “webhooks” posts events to your own services.
    </Empty>
  );
  return (
    <Panel title="Webhooks">
      <Loaded query={usePolled('GET /webhooks', POLL_SECONDS)} empty={empty}>
        {({ items }) => items.map((hook) => <Webhook key={hook.name} hook={hook} />)}
      </Loaded>
    </Panel>
  );
}
