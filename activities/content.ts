import type { Attempt, Verdict } from '../core/contracts/operations';
import type { Step } from '../core/contracts/queue';
import { deleteExpiredLeases } from '../db/leases';
import type { Monorepo } from '../monorepo/monorepo';
import { checkMount, type MountChange } from '../monorepo/mounts/check';
import type { MountRequest } from '../monorepo/mounts/refs';
import { swapRefs } from '../monorepo/mounts/swap';
import { closeAbandoned } from '../monorepo/proposals/actions';
import { expireTokens, expireViews } from '../monorepo/upkeep/expire';
import { longStep, withHeartbeats } from './support';

export interface ContentActivities {
  checkMount: (attempt: Attempt) => Promise<Step<MountChange>>;
  swapRefs: (attempt: Attempt) => Promise<Verdict>;
  /** Gives how many of each kind expired. */
  expire: () => Promise<Record<string, number>>;
}

export function contentActivities(repo: Monorepo): ContentActivities {
  return {
    checkMount: (attempt) =>
      longStep<MountRequest, MountChange>(repo, 'check', attempt, (push, signal) => checkMount(repo, push, signal)),
    swapRefs: (attempt) => swapRefs(repo, attempt),
    expire: () =>
      withHeartbeats(async (signal) => ({
        views: await expireViews(repo, signal),
        tokens: await expireTokens(repo),
        leases: await deleteExpiredLeases(repo.db),
        proposals: await closeAbandoned(repo),
      })),
  };
}
