import { setTimeout as sleep } from 'node:timers/promises';
import { findMovedLeases } from '../../db/branches';
import { TOPICS } from '../../db/notifier';
import { findLatestAttempt, isAnyAtWork } from '../../db/operations';
import { findLeasesAround } from '../../db/policy';
import { readProposal, type Proposal } from '../../db/proposals/proposals';
import { claimWakeups, deleteWakeup, msUntilWakeup, type Wakeup } from '../../db/proposals/wakeups';
import { failpoint } from '../../runtime/failpoints';
import { counter } from '../../runtime/metrics';
import type { Monorepo } from '../monorepo';
import { wakeInTurn } from '../policy/facts';
import { isRecorded } from './block';
import { preview } from './preview';

const looks = counter('blocked_looks_total', 'Blocked proposals that took their turn to be looked at again');
const wakes = counter('blocked_wakes_total', 'Those of them whose block had changed, and whose workflow was woken');

const AT_ONCE_WHEN_IDLE = 4;
/** A wakeup that its worker has not finished by then is due again. */
const CLAIM_SECONDS = 30;
const LONGEST_TURN_MS = 2000;
const IDLE_POLL_MS = 10_000;
const SHORTEST_WAIT_MS = 100;

/** Whether a round would block the proposal just as it is blocked now. */
export async function isStillBlocked(repo: Monorepo, proposal: Proposal, signal?: AbortSignal): Promise<boolean> {
  const found = await preview(repo, proposal, signal);
  return found.state === 'mergeable' && found.missing.length > 0 && isRecorded(proposal, found);
}

/** No event tells when a lease runs out, so whoever waits for one asks for a look at that time. */
export async function wakeWhenLeaseEnds(repo: Monorepo, { id, path, branch, missing }: Proposal): Promise<void> {
  const scopes = missing.filter(({ kind }) => kind === 'lease' || kind === 'fence').map(({ path }) => path);
  if (scopes.length === 0) return;
  const moved = branch ? await findMovedLeases(repo.db, path) : [];
  const leases = [...(await findLeasesAround(repo.db, scopes)), ...moved].filter(({ mode }) => mode === 'exclusive');
  const ends = scopes.map((scope) => Number(leases.find((lease) => lease.scope === scope)?.expiresAt ?? 0));
  await wakeInTurn(repo, [id], Math.max(SHORTEST_WAIT_MS, Math.min(...ends) - Date.now()));
}

/**
 * Looks at the blocked proposals that are due, until `stopping` fires. While other operations are at work it takes one
 * at a time, and rests for as long as each took: a crowd that wakes stays behind new pushes, and is never starved.
 */
export async function runWaker(repo: Monorepo, stopping: AbortSignal): Promise<void> {
  const { db, log } = repo;
  const asked = repo.notifier.watch(TOPICS.wakeups);
  stopping.addEventListener('abort', () => asked.ring());
  while (!stopping.aborted) {
    try {
      const waitMs = (await msUntilWakeup(db)) ?? IDLE_POLL_MS;
      if (waitMs > 0) await asked.next(Math.min(waitMs, IDLE_POLL_MS));
      else await takeTurn(repo, stopping);
    } catch (error) {
      if (!stopping.aborted) log.warn({ err: error }, 'cannot look at a blocked proposal');
      await asked.next(LONGEST_TURN_MS);
    }
  }
  asked.close();
}

async function takeTurn(repo: Monorepo, stopping: AbortSignal): Promise<void> {
  const isBusy = await isAnyAtWork(repo.db);
  const startedAt = Date.now();
  const wakeups = await claimWakeups(repo.db, isBusy ? 1 : AT_ONCE_WHEN_IDLE, CLAIM_SECONDS);
  await Promise.all(wakeups.map((wakeup) => lookAgain(repo, wakeup, stopping)));
  if (isBusy) await sleep(Math.min(Date.now() - startedAt, LONGEST_TURN_MS));
}

async function lookAgain(repo: Monorepo, wakeup: Wakeup, signal: AbortSignal): Promise<void> {
  await failpoint('wake.claimed');
  const proposal = await readProposal(repo.db, wakeup.proposalId);
  if (proposal.state === 'blocked' && proposal.integrationId) {
    looks.inc();
    if (!(await isStillBlocked(repo, proposal, signal))) await wake(repo, proposal.integrationId);
  }
  await deleteWakeup(repo.db, wakeup);
  const now = await readProposal(repo.db, proposal.id);
  if (now.state === 'blocked') await wakeWhenLeaseEnds(repo, now);
}

/** Waits a little for the row that follows, so that the turn covers the work that it causes. */
async function wake({ db, notifier, workflows }: Monorepo, operationId: string): Promise<void> {
  const settled = notifier.watch(operationId);
  try {
    const operation = await findLatestAttempt(db, operationId);
    if (operation?.state !== 'blocked') return;
    wakes.inc();
    // Temporal may have lost the workflow while it slept.
    await workflows.start(operation);
    await workflows.wake(operationId);
    await settled.next(LONGEST_TURN_MS);
  } finally {
    settled.close();
  }
}
