import { pageOfUnfinished } from '../../db/operations';
import type { Monorepo } from '../monorepo';
import { expire } from '../operations/conclude';
import { takeOverDeadRound } from '../queue/takeover';

export interface Reaped {
  /** Whether a dead round's rows were put back. */
  tookOver: boolean;
  /** Unfinished operations that now have a workflow, whether or not they had one before. */
  resumed: number;
  expired: number;
}

const OPERATIONS_PER_PAGE = 200;

/** Settles whatever a crash left unfinished. It needs nothing from Temporal's state, which may have been lost. */
export async function reap(repo: Monorepo): Promise<Reaped> {
  const reaped = { tookOver: await takeOverDeadRound(repo), resumed: 0, expired: 0 };
  for (let page = await pageOfUnfinished(repo.db, '', OPERATIONS_PER_PAGE); page.length > 0;) {
    for (const operation of page) {
      if (operation.isLate && (await expire(repo, operation))) {
        reaped.expired++;
        continue;
      }
      try {
        await repo.workflows.start(operation);
        reaped.resumed++;
      } catch (error) {
        repo.log.warn({ err: error, operationId: operation.operationId }, 'cannot start the workflow');
      }
    }
    page = await pageOfUnfinished(repo.db, page.at(-1)?.operationId ?? '', OPERATIONS_PER_PAGE);
  }
  return reaped;
}
