import { useState, type ReactNode } from 'react';
import { Link } from 'wouter';
import type { Item } from '../../client';
import { Runs } from '../proposal/Runs';
import { links } from '../data/address';
import { useApi } from '../data/api';
import { Dialog } from '../ui/Dialog';
import { Icon, type IconName } from '../ui/Icon';
import { Panel } from '../ui/Panel';
import { Loaded } from '../ui/states';
import { Ago, Command, counted, Plain, Who, type Tone } from '../ui/text';

type Line = Item<'GET /trains'>;
type Rider = Line['riders'][number];

const FIRST_SHOWN = 17;

function looksOf({ state, run, conflictsWith }: Rider): [label: string, Tone, IconName] {
  if (state === 'conflict') return [`Conflicts with ${conflictsWith ? `#${conflictsWith}` : 'main'}`, 'warn', 'alert'];
  if (state === 'parent') return ['Waits for its parent', 'neutral', 'stack'];
  if (state === 'failed' || run?.state === 'failed') return ['Failed', 'bad', 'failed'];
  if (state === 'ready' || run?.state === 'passed') return ['Passed', 'good', 'passed'];
  if (run?.state === 'running') return ['Testing', 'accent', 'clock'];
  return [run?.state === 'queued' ? 'Waits for a runner' : 'Waiting', 'neutral', 'circle'];
}

function Car({ rider, onOpen }: { rider: Rider; onOpen: () => void }): ReactNode {
  const { proposalId, title, owner, since } = rider;
  const [label, tone, icon] = looksOf(rider);
  return (
    <li className={`car ${tone}`}>
      <button className="quiet small" title="Show its runs" onClick={onOpen}>
        <Icon name={icon} />
        <span className="grow clip">{label}</span> #{proposalId}
      </button>
      <Link href={links.proposal(proposalId)} title={title}>
        <Plain text={title} />
      </Link>
      <div className="row small muted">
        <span className="grow clip">
          <Who name={owner} />
        </span>
        <Ago time={since} />
      </div>
    </li>
  );
}

/** It stays open after its rider has left the train, so that the end of the log can be read. */
function RiderDialog({ rider, line, onClose }: { rider: Rider; line: Line; onClose: () => void }): ReactNode {
  const { proposalId: proposal, title } = rider;
  const runs = useApi('GET /runs', { query: { proposal, check: line.check, limit: 5 } });
  const reason = line.riders.find(({ proposalId }) => proposalId === proposal)?.reason;
  return (
    <Dialog title={`Runs of #${proposal}`} onClose={onClose}>
      <div>
        <Link href={links.proposal(proposal)}>
          <Plain text={title} />
        </Link>
        <p className="muted">
          <Plain text={`It ${reason ?? 'has left the train'}.`} />
        </p>
      </div>
      <Loaded query={runs} empty={<p className="muted">It has had no run yet.</p>}>
        {({ items }) => <Runs runs={items} />}
      </Loaded>
    </Dialog>
  );
}

/** The riders in the order in which they will land, each tested on top of those to its left. */
export function Train({ train }: { train: Line }): ReactNode {
  const { path, check, riders, jobs, hint, batch, branch } = train;
  const [isWhole, setWhole] = useState(false);
  const [opened, setOpened] = useState<Rider>();
  const facts = [
    `Must pass ${check}`,
    riders.length > 0 ? counted(riders.length, 'rider') : 'no riders',
    jobs === null ? 'outside CI' : counted(jobs, 'runner job'),
    ...(batch > 1 ? [`batches of ${batch}`] : []),
  ];
  const title = (
    <Link href={links.code(path)}>
      <Plain text={path} />
    </Link>
  );
  return (
    <Panel title={title} aside={<span className="muted small">{facts.join(' · ')}</span>}>
      {hint && riders.length > 0 && (
        <div className="notice warn row wrap">
          <Icon name="alert" />
          <span className="grow">No runner is at work here, so this train cannot move.</span>
          <Command text={hint} />
        </div>
      )}
      {riders.length > 0 && (
        <div className="track">
          <span className="terminus small">
            <Icon name="commit" />
            <Plain text={branch?.name ?? 'main'} />
          </span>
          <ol>
            {riders.slice(0, isWhole ? undefined : FIRST_SHOWN).map((rider) => (
              <Car key={rider.proposalId} rider={rider} onOpen={() => setOpened(rider)} />
            ))}
            {!isWhole && riders.length > FIRST_SHOWN && (
              <li className="car rest">
                <button className="quiet" onClick={() => setWhole(true)}>
                  Show {riders.length - FIRST_SHOWN} more
                </button>
              </li>
            )}
          </ol>
        </div>
      )}
      {opened && <RiderDialog rider={opened} line={train} onClose={() => setOpened(undefined)} />}
    </Panel>
  );
}
