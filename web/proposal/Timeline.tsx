import type { ReactNode } from 'react';
import { can, useMe } from '../data/session';
import { Icon } from '../ui/Icon';
import { OperationLink } from '../ui/OperationLink';
import { RunIcon, standingOf, type Run } from '../ui/standing';
import { Ago, Plain, short, Who } from '../ui/text';
import { Markdown } from '../viewers/Markdown';
import { Composer } from './Composer';
import type { Detail, Revision } from './reading';
import { Thread, type ThreadData } from './Thread';

interface TimelineProps {
  proposal: Detail;
  revisions: Revision[];
  threads: ThreadData[];
  runs: Run[];
}

interface Entry {
  key: string;
  time: string;
  icon: ReactNode;
  what: ReactNode;
  more?: ReactNode;
}

function endOf(proposal: Detail): Entry[] {
  const { state, updatedAt, reason, override } = proposal;
  if (state === 'open' || state === 'blocked') return [];
  const { icon, tone } = standingOf(proposal);
  const overridden = override ? ` ${override.by} overrode what it lacked: ${override.reason}` : '';
  const what = <Plain text={(state === 'integrated' ? 'It landed.' : reason) + overridden} />;
  return [{ key: 'end', time: updatedAt, icon: <Icon name={icon} className={tone} />, what }];
}

function entriesOf({ proposal, revisions, threads, runs }: TimelineProps): Entry[] {
  const numberOf = (head: string): number | undefined => revisions.findLast((one) => one.head === head)?.number;
  return [
    ...revisions.map(({ number, head, pusher, createdAt }) => ({
      key: `revision ${number}`,
      time: createdAt,
      icon: <Icon name="commit" />,
      what: (
        <>
          <Who name={pusher} /> pushed revision {number}, <code>{short(head)}</code>
        </>
      ),
    })),
    ...proposal.reviews.map(({ reviewer, decision, hold, head, comment, createdAt }, index) => ({
      key: `review ${index}`,
      time: createdAt,
      icon: decision === 'approve' ? <Icon name="passed" className="good" /> : <Icon name="failed" className="bad" />,
      what: (
        <>
          <Who name={reviewer} />{' '}
          {decision === 'approve' ? 'approved' : hold ? 'put a hold on' : 'asked for changes to'} revision{' '}
          {numberOf(head)}
        </>
      ),
      more: comment && (
        <div className="card comment">
          <Markdown text={comment} />
        </div>
      ),
    })),
    ...threads.map((thread) => ({
      key: `thread ${thread.id}`,
      time: thread.createdAt,
      icon: <Icon name="comment" />,
      what: (
        <>
          <Who name={thread.author} /> commented on revision {numberOf(thread.head)}
        </>
      ),
      more: <Thread thread={thread} quotes />,
    })),
    ...runs.map(({ id, check, state, createdAt, finishedAt }) => ({
      key: `run ${id}`,
      time: finishedAt ?? createdAt,
      icon: <RunIcon state={state} />,
      what: <Plain text={`Run ${id} of ${check}: ${state}`} />,
    })),
    ...endOf(proposal),
  ].sort((a, b) => a.time.localeCompare(b.time));
}

export function Timeline(props: TimelineProps): ReactNode {
  const { id, operationId } = props.proposal;
  const canComment = can(useMe(), 'push', 'review');
  return (
    <div className="timeline stack">
      <ol>
        {entriesOf(props).map(({ key, time, icon, what, more }) => (
          <li key={key}>
            {icon}
            <div className="stack grow">
              <div>
                {what}{' '}
                <span className="small muted">
                  <Ago time={time} />
                </span>
              </div>
              {more}
            </div>
          </li>
        ))}
      </ol>
      {canComment && <Composer id={id} place={{}} label="Comment on the proposal" />}
      {operationId && (
        <p className="small muted">
          Its operation is <OperationLink id={operationId} />.
        </p>
      )}
    </div>
  );
}
