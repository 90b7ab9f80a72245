import type { Monorepo } from '../monorepo/monorepo';
import { outboxActivities } from './events';
import { proposalActivities } from './proposals';
import { mountActivities, queueActivities } from './queue';
import { expireActivities, recoveryActivities, storageActivities } from './upkeep';
import { worktreeActivities } from './worktrees';

export type { Monorepo };

/** The steps of every workflow. Any of them may run twice, late, or beside its own earlier attempt. */
export function createActivities(repo: Monorepo): object {
  return {
    ...queueActivities(repo),
    ...recoveryActivities(repo),
    ...proposalActivities(repo),
    ...worktreeActivities(repo),
    ...storageActivities(repo),
    ...outboxActivities(repo),
    ...mountActivities(repo),
    ...expireActivities(repo),
  };
}
