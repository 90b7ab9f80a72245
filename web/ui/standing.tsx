import type { ReactNode } from 'react';
import type { Item } from '../../client';
import { Icon, type IconName } from './Icon';
import { Badge, type Tone } from './text';

export type Proposal = Item<'GET /proposals'>;
export type Run = Item<'GET /runs'>;

export const NEEDS: Record<Proposal['missing'][number]['kind'], string> = {
  changes: 'Needs changes',
  superseded: 'Needs a rebase',
  provenance: 'Needs provenance',
  fence: 'Needs a fencing token',
  approval: 'Needs approval',
  integrator: 'Needs a go-ahead',
  check: 'Waits for checks',
  parent: 'Waits for its parent',
  lease: 'Waits for a lease',
};

interface Standing {
  label: string;
  tone: Tone;
  icon: IconName;
}

/** A proposal's state in a word or two. Of several things that it lacks, the first in `NEEDS` is named. */
export function standingOf({ state, missing, operationId, refusal }: Proposal): Standing {
  if (state === 'integrated') return { label: 'Landed', tone: 'good', icon: 'passed' };
  if (state === 'closed') return { label: 'Closed', tone: 'neutral', icon: 'closed' };
  if (state === 'open') return { label: operationId ? 'Open' : 'Draft', tone: 'neutral', icon: 'circle' };
  if (state === 'rejected') {
    const label =
      refusal?.code === 'CHECK_FAILED' ? 'Check failed' : refusal?.code === 'CONFLICT' ? 'Conflict' : 'Rejected';
    return { label, tone: 'bad', icon: 'failed' };
  }
  const [kind, label = 'Blocked'] =
    Object.entries(NEEDS).find(([one]) => missing.some((item) => item.kind === one)) ?? [];
  const needsReviewer = kind === 'approval' || kind === 'integrator';
  return { label, tone: needsReviewer ? 'accent' : 'warn', icon: needsReviewer ? 'circle' : 'clock' };
}

export function ProposalBadge({ proposal }: { proposal: Proposal }): ReactNode {
  const { label, tone } = standingOf(proposal);
  return <Badge tone={tone}>{label}</Badge>;
}

const RUNS: Record<Run['state'], [Tone, IconName]> = {
  queued: ['neutral', 'circle'],
  running: ['warn', 'clock'],
  passed: ['good', 'passed'],
  failed: ['bad', 'failed'],
  cancelled: ['neutral', 'closed'],
};

export function RunIcon({ state }: { state: Run['state'] }): ReactNode {
  const [tone, icon] = RUNS[state];
  return <Icon name={icon} className={tone} />;
}
