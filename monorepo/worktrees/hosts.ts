import { mkdir } from 'node:fs/promises';
import type { Attempt } from '../../core/operations';
import type { Step } from '../../core/queue';
import { UserError } from '../../core/user-error';
import { hostQueue, type ChangeRequest } from '../../core/worktrees';
import { readAttempt } from '../../db/operations';
import { HOST_SILENCE_SECONDS, noteHost } from '../../db/worktrees';
import { messageOf } from '../../runtime/files';
import type { Monorepo } from '../monorepo';
import { expire } from '../operations/conclude';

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

/** The task queue of the host that must make this change, unless the change has ended or is past its deadline. */
export async function findHostQueue(repo: Monorepo, attempt: Attempt): Promise<Step<string>> {
  const operation = await readAttempt<ChangeRequest>(repo.db, attempt);
  const verdict = operation.verdict ?? (operation.isLate ? await expire(repo, attempt) : undefined);
  return verdict ? { verdict } : { next: hostQueue(repo.workflows.settings.taskQueue, operation.request.host) };
}
