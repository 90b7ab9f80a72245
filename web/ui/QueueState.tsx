import type { ReactNode } from 'react';
import type { Answer } from '../../client';
import { api } from '../data/api';
import { can, useMe } from '../data/session';
import { Confirm } from './Dialog';
import { Icon } from './Icon';
import { Badge, Plain } from './text';

type Props = { queue?: Answer<'GET /queue'> };

/** Whether the queue takes changes, and for an admin of the whole monorepo the button that changes that. */
export function QueueSwitch({ queue }: Props): ReactNode {
  const me = useMe();
  if (!queue) return null;
  const { paused, hardStopped } = queue;
  return (
    <>
      <Badge tone={hardStopped ? 'bad' : paused ? 'warn' : 'good'}>
        {hardStopped ? 'Queue stopped' : paused ? 'Queue paused' : 'Queue open'}
      </Badge>
      {can(me) &&
        me.paths.includes('/') &&
        (paused ? (
          <Confirm
            key="resume"
            label="Resume"
            question="Resume the queue?"
            action={() => api.call('POST /queue/resume')}
          >
            <p>New pushes and proposals can land again.</p>
          </Confirm>
        ) : (
          <Confirm key="pause" label="Pause" question="Pause the queue?" action={() => api.call('POST /queue/pause')}>
            <p>What is in the queue still lands. Everything new is refused until you resume.</p>
          </Confirm>
        ))}
    </>
  );
}

export function HardStop({ queue }: Props): ReactNode {
  return (
    queue?.hardStopped && (
      <div className="notice bad" role="alert">
        <Icon name="alert" />
        <div className="grow">
          <strong>The queue has stopped itself, and nothing lands.</strong> <Plain text={queue.stopReason ?? ''} />
          <pre>An admin should start with: trunkline doctor</pre>
        </div>
      </div>
    )
  );
}
