import type { Attempt } from '../core/operations';
import type { BatchChange, Step, Ticket } from '../core/queue';
import { readAttempt } from '../db/operations';
import type { Monorepo } from '../monorepo/monorepo';
import { admit } from '../monorepo/queue/admit';
import { superviseRun } from '../monorepo/trains/runs';

export interface TrainActivities {
  admitBatch: (attempt: Attempt) => Promise<Step<Ticket>>;
  /** Gives how long to sleep, or null once the run has ended. */
  superviseRun: (runId: number) => Promise<number | null>;
}

export function trainActivities(repo: Monorepo): TrainActivities {
  return {
    admitBatch: async (attempt) => admit(repo, attempt, (await readAttempt<BatchChange>(repo.db, attempt)).request),
    superviseRun: (runId) => superviseRun(repo, runId),
  };
}
