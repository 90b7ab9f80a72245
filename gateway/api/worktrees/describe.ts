import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { hostQueue, type Inspected } from '../../../core/worktrees';
import { findLiveHosts, findWorktree, type Worktree } from '../../../db/worktrees';
import type { Monorepo } from '../../../monorepo/monorepo';
import type { inspectWorktrees } from '../../../workflows/worktrees';
import { notFound } from '../../problem';

const INSPECT_WAIT_MS = 60_000;

export const worktreeSchema = z.object({
  id: z.string(),
  state: z.string().describe('active, retiring or archived'),
  owner: z.string(),
  host: z.string(),
  path: z.string().nullable(),
  repo: z.string().nullable(),
  directory: z.string(),
  branch: z.string(),
  base: z.string(),
  baseCommit: z.string(),
  holder: z.string().nullable(),
  heldUntil: z.string().nullable(),
  saved: z.object({ ref: z.string(), restore: z.string() }).nullable().describe('What a forced archive saved'),
  createdAt: z.string(),
});

const count = z.int().nullable();

export const inspectedSchema = worktreeSchema.extend({
  status: z
    .object({
      head: z.string(),
      checkedOut: z.string().nullable(),
      unfinished: z.string().nullable(),
      modified: z.int(),
      untracked: z.int(),
      ahead: count,
      behind: count,
      unlanded: count,
    })
    .nullable(),
  problem: z.string().nullable().describe('Why a worktree that should have a status has none'),
});

export type WorktreeAnswer = z.output<typeof worktreeSchema>;
export type InspectedAnswer = z.output<typeof inspectedSchema>;

export function describe(worktree: Worktree): WorktreeAnswer {
  const { isHeld, holder, heldUntil, tombstone, createdAt } = worktree;
  return {
    ...worktree,
    holder: isHeld ? holder : null,
    heldUntil: isHeld && heldUntil ? heldUntil.toISOString() : null,
    saved: tombstone?.saved ?? null,
    createdAt: createdAt.toISOString(),
  };
}

export async function requireWorktree({ db }: Monorepo, id: string): Promise<Worktree> {
  const worktree = await findWorktree(db, id);
  if (worktree && worktree.state !== 'prepared' && worktree.state !== 'added') return worktree;
  throw notFound('There is no such worktree.', 'See: trunkline worktree list');
}

/** Asks each host once. A host that is away costs only the status of its own worktrees. */
export async function withStatus(repo: Monorepo, worktrees: Worktree[], wanted = true): Promise<InspectedAnswer[]> {
  const standing = worktrees.filter(({ state }) => wanted && state !== 'archived');
  const live = await findLiveHosts(repo.db);
  const found = new Map<string, Inspected>();
  const askHost = async (host: string): Promise<void> => {
    const ids = standing.filter((worktree) => worktree.host === host).map(({ id }) => id);
    const answers = live.includes(host) ? await inspectOn(repo, host, ids) : null;
    ids.forEach((id, index) =>
      found.set(id, answers?.[index] ?? { status: null, problem: `${host} does not answer.` }),
    );
  };
  await Promise.all([...new Set(standing.map(({ host }) => host))].map(askHost));
  return worktrees.map((worktree) => ({
    ...describe(worktree),
    status: null,
    problem: null,
    ...found.get(worktree.id),
  }));
}

async function inspectOn({ workflows, log }: Monorepo, host: string, ids: string[]): Promise<Inspected[] | null> {
  const { client, settings } = workflows;
  try {
    const handle = await workflows.call(() =>
      client.workflow.start<typeof inspectWorktrees>('inspectWorktrees', {
        workflowId: `inspect-${randomUUID()}`,
        taskQueue: settings.taskQueue,
        workflowTaskTimeout: settings.worker.workflowTaskTimeout,
        args: [hostQueue(settings.taskQueue, host), ids, INSPECT_WAIT_MS],
      }),
    );
    return await client.withDeadline(Date.now() + INSPECT_WAIT_MS, () => handle.result());
  } catch (error) {
    log.warn({ err: error, host }, 'cannot inspect worktrees');
    return null;
  }
}
