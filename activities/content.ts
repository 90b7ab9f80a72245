import type { Monorepo } from '../monorepo/monorepo';
import { expireTokens, expireViews } from '../monorepo/upkeep/expire';
import { withHeartbeats } from './support';

export interface ContentActivities {
  /** Gives how many of each kind expired. */
  expire: () => Promise<Record<string, number>>;
}

export function contentActivities(repo: Monorepo): ContentActivities {
  return {
    expire: () =>
      withHeartbeats(async (signal) => ({
        views: await expireViews(repo, signal),
        tokens: await expireTokens(repo),
      })),
  };
}
