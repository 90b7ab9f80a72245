import { useState, type ReactNode } from 'react';
import { can, useMe, type Me } from '../data/session';
import { toast } from '../ui/Dialog';
import { useKeys, type Keys } from '../ui/keys';
import { useOnward } from './next';
import type { Detail, Reading } from './reading';
import { VerdictDialog, VERDICTS, type Verdict } from './VerdictDialog';

function offeredTo(me: Me, { state, authors, missing }: Detail): Verdict[] {
  if (state === 'integrated' || state === 'closed') return [];
  const reviews = can(me, 'review') && !authors.includes(me.name);
  const lands = can(me, 'push', 'review') && (state !== 'blocked' || missing.some(({ kind }) => kind === 'integrator'));
  return [...(lands ? (['land'] as const) : []), ...(reviews ? (['request-changes', 'approve'] as const) : [])];
}

/** The buttons and keys that decide a proposal, or leave it. */
export function Verdicts({ proposal, reading }: { proposal: Detail; reading: Reading }): ReactNode {
  const [verdict, setVerdict] = useState<Verdict>();
  const offered = offeredTo(useMe(), proposal);
  const { toInbox, toNext } = useOnward(proposal.id);
  const diff = reading.diff.data;
  const begin = (chosen: Verdict): void => {
    if (reading.isStale) toast('It has changed. Press r to read the new revision.');
    else if (diff) setVerdict(chosen);
  };
  const keys: Keys = {
    '.': ['Skip to the next that waits for you', () => void toNext()],
    u: ['Back to the inbox', toInbox],
    r: ['Show the latest revision', () => reading.show()],
  };
  for (const one of offered) keys[VERDICTS[one].key] = [VERDICTS[one].label, () => begin(one)];
  useKeys(keys);
  return (
    <div className="verdicts row">
      {offered.includes('approve') && (
        <button className="quiet" title="Go to the next that waits for you" onClick={() => void toNext()}>
          Skip
        </button>
      )}
      {offered.map((one) => (
        <button
          key={one}
          className={one === offered.at(-1) && proposal.state !== 'rejected' ? 'primary' : undefined}
          disabled={!diff || reading.isStale}
          onClick={() => begin(one)}
        >
          {VERDICTS[one].label}
          <kbd className="wide-only" aria-hidden="true">
            {VERDICTS[one].key}
          </kbd>
        </button>
      ))}
      {verdict && diff && (
        <VerdictDialog {...{ verdict, proposal, diff, reading }} onClose={() => setVerdict(undefined)} />
      )}
    </div>
  );
}
