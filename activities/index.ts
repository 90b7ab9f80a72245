import type { Monorepo } from '../monorepo/monorepo';
import { expireActivities } from './expire';
import { mountActivities } from './mounts';
import { storageActivities } from './storage';
import { worktreeActivities } from './worktrees';
import { proposalActivities } from './proposals';
import { outboxActivities } from './outbox';
import { queueActivities } from './queue';
import { recoveryActivities } from './recovery';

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
