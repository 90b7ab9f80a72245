import { Context } from '@temporalio/activity';
import type { Attempt, Verdict } from '../core/operations';
import type { Step } from '../core/queue';
import type { ChangeRequest, Inspected, WorktreeChange } from '../core/worktrees';
import type { Monorepo } from '../monorepo/monorepo';
import { archive, retireIfVanished } from '../monorepo/worktrees/archive';
import { create } from '../monorepo/worktrees/create';
import { passGate, type GatedChange, type Site } from '../monorepo/worktrees/gate';
import { findHostQueue } from '../monorepo/worktrees/hosts';
import { inspectAll } from '../monorepo/worktrees/inspect';
import { merge, update } from '../monorepo/worktrees/merge';
import { withHeartbeats } from './support';

export interface WorktreeActivities {
  findHostQueue: (attempt: Attempt) => Promise<Step<string>>;
}

/** A change gives null while it is not its turn. */
export type HostActivities = Record<WorktreeChange, (attempt: Attempt) => Promise<Verdict | null>> & {
  inspectWorktrees: (ids: string[]) => Promise<Inspected[]>;
};

/** What any worker can do. */
export function worktreeActivities(repo: Monorepo): WorktreeActivities {
  return {
    findHostQueue: (attempt) => findHostQueue(repo, attempt),
  };
}

/** What only the host that has the files can do. */
export function hostActivities(repo: Monorepo): HostActivities {
  const pass = <Request extends ChangeRequest, At extends Site>(
    attempt: Attempt,
    change: GatedChange<Request, At>,
  ): Promise<Verdict | null> =>
    withHeartbeats((signal) => passGate(repo, attempt, change, { signal, tries: Context.current().info.attempt }));
  return {
    createWorktree: (attempt) => pass(attempt, create),
    updateWorktree: (attempt) => pass(attempt, update),
    mergeWorktree: (attempt) => pass(attempt, merge),
    archiveWorktree: async (attempt) => (await retireIfVanished(repo, attempt)) ?? pass(attempt, archive),
    inspectWorktrees: (ids) => inspectAll(repo, ids),
  };
}
