import type { Attempt } from '../../core/operations';
import { LET_SERVER_MERGE, REBASE_AND_PUSH } from '../../core/push';
import type { Change, Step, Ticket } from '../../core/queue';
import { overLimit, refusal, type Refusal } from '../../core/refusal';
import { admitRow, type Obstacle, type RowKind } from '../../db/queue';
import { failpoint } from '../../runtime/failpoints';
import type { Monorepo } from '../monorepo';
import { deadlinePassed, refuse } from '../operations/conclude';

const ROW_KINDS: Record<Change['type'], RowKind> = {
  push: 'push',
  merge: 'merge',
  import: 'attach',
  importedRefs: 'attach',
  mount: 'attach',
  branch: 'attach',
  batch: 'batch',
  move: 'move',
};

/** Gives the attempt a row in the queue (B1), or finds the one it has. */
export async function admit(repo: Monorepo, attempt: Attempt, change: Change): Promise<Step<Ticket>> {
  const admitted = await tryAdmit(repo, attempt, change);
  return typeof admitted === 'string' ? { verdict: await refuse(repo, attempt, explain(repo, admitted)) } : admitted;
}

/** Like `admit`, but an obstacle does not end the attempt. `follows` is its last row, when it needs another. */
export async function tryAdmit(
  { db, settings }: Monorepo,
  { operationId, attempt }: Attempt,
  change: Change,
  follows?: number,
): Promise<Step<Ticket> | Obstacle> {
  await failpoint('admit.before');
  const { queueDepth, waitSeconds } = settings.limits;
  const { rowId, verdict, obstacle } = await admitRow(db, {
    attempt: { operationId, attempt },
    kind: ROW_KINDS[change.type],
    change,
    follows,
    maxDepth: queueDepth,
    waitSeconds,
  });
  await failpoint('admit.after');
  if (rowId !== null) return { next: { operationId, attempt, rowId } };
  return verdict ? { verdict } : (obstacle as Obstacle);
}

function explain(repo: Monorepo, obstacle: Obstacle): Refusal {
  const later = 'Try again later. To see the queue: trunkline queue show';
  switch (obstacle) {
    case 'late':
      return deadlinePassed(repo);
    case 'paused':
      return refusal('QUEUE_PAUSED', 'An operator has paused the queue.', later);
    case 'stopped':
      return refusal('QUEUE_STOPPED', 'The queue is stopped, because the root was changed from outside it.', later);
    case 'full':
      return overLimit(
        'QUEUE_FULL',
        'The queue has too many rows',
        'queueDepth',
        repo.settings.limits.queueDepth,
        later,
      );
    case 'busy':
      return refusal(
        'PATH_BUSY',
        'Another push to this directory is ahead of yours.',
        REBASE_AND_PUSH,
        LET_SERVER_MERGE,
      );
  }
}
