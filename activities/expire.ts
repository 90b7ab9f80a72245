import { deleteExpiredLeases } from '../db/leases';
import type { Monorepo } from '../monorepo/monorepo';
import { closeAbandoned } from '../monorepo/proposals/actions';
import { expireTokens, expireViews } from '../monorepo/upkeep/expire';
import { withHeartbeats } from './support';

export interface ExpireActivities {
  /** Gives how many of each kind expired. */
  expire: () => Promise<Record<string, number>>;
}

export function expireActivities(repo: Monorepo): ExpireActivities {
  return {
    expire: () =>
      withHeartbeats(async (signal) => ({
        views: await expireViews(repo, signal),
        tokens: await expireTokens(repo),
        leases: await deleteExpiredLeases(repo.db),
        proposals: await closeAbandoned(repo),
      })),
  };
}
