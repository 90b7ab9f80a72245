import './trains.css';
import type { ReactNode } from 'react';
import { usePolled } from '../data/polled';
import { reads, useMe } from '../data/session';
import { HardStop, QueueSwitch } from '../ui/QueueState';
import { Empty, Loaded } from '../ui/states';
import { Command, useTitle } from '../ui/text';
import { Activity } from './Activity';
import { Blocked, Health, Landed, Landing } from './panels';
import { Train } from './Train';

const NO_TRAINS = (
  <div className="card">
    <Empty title="No directory has a train" icon="stack">
      Require a check, and the changes that wait for it are tested together.
      <Command
        text={
          "echo 'requiredChecks: [{name: test, run: npm test}]' > policy.yaml\ntrunkline policy set /DIR policy.yaml"
        }
      />
    </Empty>
  </div>
);

export default function TrainsPage(): ReactNode {
  const me = useMe();
  const queue = usePolled('GET /queue', 2);
  const trains = usePolled('GET /trains', 5);
  const readsAll = reads(me, '/');
  useTitle('Trains');
  return (
    <div className="page stack">
      <div className="row wrap">
        <h1 className="grow">Trains</h1>
        <QueueSwitch queue={queue.data} />
      </div>
      <HardStop queue={queue.data} />
      {readsAll && <Activity />}
      <Loaded query={trains} empty={NO_TRAINS}>
        {({ items }) =>
          items
            .toSorted((a, b) => Number(a.riders.length === 0) - Number(b.riders.length === 0))
            .map((train) => <Train key={JSON.stringify([train.check, train.path, train.branch])} train={train} />)
        }
      </Loaded>
      <div className="thirds">
        <div className="stack">
          <Landing query={queue} />
          <Blocked query={queue} />
        </div>
        <Landed />
        {readsAll && me.name && <Health />}
      </div>
    </div>
  );
}
