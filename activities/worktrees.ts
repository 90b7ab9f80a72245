import { mkdir } from 'node:fs/promises';
import type { Attempt, Verdict } from '../core/operations';
import type { Step } from '../core/queue';
import { UserError } from '../core/user-error';
import { hostQueue, type ChangeRequest, type Inspected, type WorktreeChange } from '../core/worktrees';
import { readAttempt } from '../db/operations';
import { HOST_SILENCE_SECONDS, noteHost } from '../db/worktrees';
import type { Monorepo } from '../monorepo/monorepo';
import { expire } from '../monorepo/operations/conclude';
import { archive, retireIfVanished } from '../monorepo/worktrees/archive';
import { create } from '../monorepo/worktrees/create';
import { passGate } from '../monorepo/worktrees/gate';
import { inspectAll } from '../monorepo/worktrees/inspect';
import { merge, update } from '../monorepo/worktrees/merge';
import { messageOf } from '../runtime/files';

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
    async findHostQueue(attempt) {
      const operation = await readAttempt<ChangeRequest>(repo.db, attempt);
      const verdict = operation.verdict ?? (operation.isLate ? await expire(repo, attempt) : undefined);
      return verdict ? { verdict } : { next: hostQueue(repo.workflows.settings.taskQueue, operation.request.host) };
    },
  };
}

/** What only the host that has the files can do. */
export function hostActivities(repo: Monorepo): HostActivities {
  return {
    createWorktree: (attempt) => passGate(repo, attempt, create),
    updateWorktree: (attempt) => passGate(repo, attempt, update),
    mergeWorktree: (attempt) => passGate(repo, attempt, merge),
    archiveWorktree: async (attempt) => (await retireIfVanished(repo, attempt)) ?? passGate(repo, attempt, archive),
    inspectWorktrees: (ids) => inspectAll(repo, ids),
  };
}

/** Makes the worktree roots, and tells gateways of this host until the function that it gives is called. */
export async function announceHost({ db, log, settings }: Monorepo): Promise<() => void> {
  const { roots, host } = settings.worktrees;
  for (const root of roots) {
    await mkdir(root, { recursive: true }).catch((error: unknown) => {
      throw new UserError(`Cannot use ${root} as a worktree root (--worktree-root): ${messageOf(error)}`);
    });
  }
  await noteHost(db, host);
  const again = (): void => void noteHost(db, host).catch((err: unknown) => log.debug({ err }, 'cannot note the host'));
  const timer = setInterval(again, (HOST_SILENCE_SECONDS * 1000) / 3).unref();
  return () => clearInterval(timer);
}
