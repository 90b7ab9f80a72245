import type { Monorepo } from '../monorepo/monorepo';
import { outboxActivities } from './events';
import { proposalActivities } from './proposals';
import { queueActivities } from './queue';
import { trainActivities } from './trains';
import { upkeepActivities } from './upkeep';
import { worktreeActivities } from './worktrees';

export type { Monorepo };

/** The steps of every workflow. Any of them may run twice, late, or beside its own earlier attempt. */
export function createActivities(repo: Monorepo): object {
  const queue = queueActivities(repo);
  return {
    ...queue,
    ...upkeepActivities(repo),
    ...proposalActivities(repo, queue),
    ...trainActivities(repo),
    ...worktreeActivities(repo),
    ...outboxActivities(repo),
  };
}
