import { inScope, type Requester } from '../../core/access';
import { ROOT } from '../../core/paths';
import { waitsFor, type Pending } from '../../core/proposals/inbox';
import type { ProposalState } from '../../core/proposals/rules';
import { findProposals, listOldest, pageOfPending } from '../../db/proposals/inbox';
import { readProposal, type ProposalFilter, type ProposalStatus } from '../../db/proposals/proposals';
import type { Monorepo } from '../monorepo';

const SCANNED_AT_ONCE = 1000;
const POLL_MS = 1000;

/** Oldest first. With `waitingFor`, only those that this token's word would move on. */
export async function listInbox(
  { db, settings }: Monorepo,
  filter: ProposalFilter,
  waitingFor?: Requester,
): Promise<ProposalStatus[]> {
  if (!waitingFor && [undefined, 'integrated', 'closed'].includes(filter.state)) return listOldest(db, filter);
  const isWanted = (one: Pending): boolean =>
    !waitingFor || waitsFor(waitingFor, one, settings.pushPolicy === 'review');
  const withFiles = waitingFor !== undefined && !inScope(waitingFor, ROOT);
  const ids: number[] = [];
  for (let { cursor } = filter; ids.length < filter.limit;) {
    const pending = await pageOfPending(db, { ...filter, cursor, limit: SCANNED_AT_ONCE }, withFiles);
    ids.push(...pending.filter(isWanted).map(({ id }) => id));
    if (pending.length < SCANNED_AT_ONCE) break;
    cursor = pending.at(-1)?.id;
  }
  return findProposals(db, ids.slice(0, filter.limit));
}

/** What the caller last saw of a proposal. */
export interface Seen {
  state?: ProposalState;
  revision?: number;
}

/**
 * Waits until the proposal has ended or differs from what was seen. A blocked proposal is `open`
 * for a moment whenever it is judged again, and that is no change.
 */
export async function awaitChange(
  { db, notifier }: Monorepo,
  first: ProposalStatus,
  { state = first.state, revision }: Seen,
  waitSeconds: number,
  signals: AbortSignal[],
): Promise<void> {
  const giveUpAt = Date.now() + waitSeconds * 1000;
  const watch = notifier.watch(first.integrationId ?? '');
  try {
    for (let now = first; ; now = await readProposal(db, first.id)) {
      const isInQueue = now.state === 'open' && now.integrationId !== null && !now.refusal;
      const hasChanged = now.state !== state || (revision !== undefined && now.revision !== revision);
      const isOver = Date.now() >= giveUpAt || signals.some(({ aborted }) => aborted);
      if (now.stage !== 'active' || (hasChanged && !isInQueue) || isOver) return;
      await watch.next(Math.min(POLL_MS, giveUpAt - Date.now()));
    }
  } finally {
    watch.close();
  }
}
