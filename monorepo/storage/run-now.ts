import { randomUUID } from 'node:crypto';
import { WorkflowFailedError } from '@temporalio/client';
import { rootCause } from '@temporalio/common';
import { refusal, type Refusal } from '../../core/refusal';
import type { GcOptions, GcReport, RepackOptions, RepackReport } from '../../core/storage';
import { oneLine } from '../../core/text';
import type { Monorepo } from '../monorepo';

interface Jobs {
  gc: { options: GcOptions; report: GcReport };
  repack: { options: RepackOptions; report: RepackReport };
}

/** Runs the same workflow as the schedule does, and waits for it. `signal` ends the wait, and cancels nothing. */
export async function runNow<Job extends keyof Jobs>(
  { workflows }: Monorepo,
  actor: string,
  job: Job,
  options: Jobs[Job]['options'],
  signal: AbortSignal,
): Promise<Jobs[Job]['report'] | Refusal> {
  const { client, settings } = workflows;
  if (!(await workflows.hasWorker().catch(() => false))) {
    const hint = 'find out which:  trunkline doctor';
    return refusal('NO_WORKER', 'Temporal cannot be reached, or no worker is running.', hint);
  }
  const handle = await workflows.call(() =>
    client.workflow.start(job, {
      workflowId: `${job}-${randomUUID()}`,
      taskQueue: settings.taskQueue,
      workflowTaskTimeout: settings.worker.workflowTaskTimeout,
      args: [settings.steps, options],
      staticSummary: `${job} by \`${actor}\``,
    }),
  );
  try {
    return (await client.withAbortSignal(signal, () => handle.result())) as Jobs[Job]['report'] | Refusal;
  } catch (error) {
    if (!(error instanceof WorkflowFailedError)) throw error;
    const message = `It kept failing: ${oneLine(rootCause(error.cause) ?? error.message)}`;
    return refusal('UPKEEP_FAILED', message, 'look for damage:  trunkline verify');
  }
}
