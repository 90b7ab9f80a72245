import { ActivityFailure, proxyActivities, proxyLocalActivities, TimeoutFailure } from '@temporalio/workflow';
import type { HostActivities, WorktreeActivities } from '../activities/worktrees';
import type { Attempt, StepOptions, Verdict } from '../core/operations';
import type { Inspected, WorktreeChange } from '../core/worktrees';
import { wakeableSleep } from './queue';

/** The change ahead sends a signal as it leaves the gate. This timer only makes a lost one harmless. */
const GATE_SLEEP_MS = 2000;
/** How often a change whose host is away looks at its deadline. */
const HOST_WAIT_MS = 30_000;

/**
 * Authorises the change on the host that has the files, waits at the family's gate, and makes it. The change is one
 * activity, since its lock and its open directories cannot outlast one; a retry goes on from its journal.
 */
async function throughGate(change: WorktreeChange, attempt: Attempt, steps: StepOptions): Promise<Verdict> {
  const { findHostQueue } = proxyLocalActivities<WorktreeActivities>(steps.local);
  const sleep = wakeableSleep();
  for (;;) {
    const found = await findHostQueue(attempt);
    if (found.verdict) return found.verdict;
    const options = { ...steps.long, taskQueue: found.next, scheduleToStartTimeout: HOST_WAIT_MS };
    const verdict = await proxyActivities<HostActivities>(options)[change](attempt).catch(unlessHostIsAway);
    if (verdict) return verdict;
    await sleep(Math.round(GATE_SLEEP_MS * (1 + Math.random())));
  }
}

function unlessHostIsAway(error: unknown): null {
  if (error instanceof ActivityFailure && error.cause instanceof TimeoutFailure) return null;
  throw error;
}

export function createWorktree(attempt: Attempt, steps: StepOptions): Promise<Verdict> {
  return throughGate('createWorktree', attempt, steps);
}

export function updateWorktree(attempt: Attempt, steps: StepOptions): Promise<Verdict> {
  return throughGate('updateWorktree', attempt, steps);
}

export function mergeWorktree(attempt: Attempt, steps: StepOptions): Promise<Verdict> {
  return throughGate('mergeWorktree', attempt, steps);
}

export function archiveWorktree(attempt: Attempt, steps: StepOptions): Promise<Verdict> {
  return throughGate('archiveWorktree', attempt, steps);
}

/** Asks a host about its worktrees. It changes nothing, so it is no operation and passes no gate. Null if none answers. */
export function inspectWorktrees(taskQueue: string, ids: string[], waitMs: number): Promise<Inspected[] | null> {
  const host = proxyActivities<HostActivities>({ taskQueue, scheduleToCloseTimeout: waitMs });
  return host.inspectWorktrees(ids).catch(unlessHostIsAway);
}
