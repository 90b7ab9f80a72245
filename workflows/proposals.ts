import { continueAsNew, proxyLocalActivities, workflowInfo } from '@temporalio/workflow';
import type { ProposalActivities } from '../activities/proposals';
import type { Attempt, StepOptions, Verdict } from '../core/operations';
import type { Published } from '../core/proposals/rules';
import { awaitTurn, joinsSteps, wakeableSleep } from './queue';

/** Registers a head. Its integration is recorded in the same transaction, so a crash here cannot lose that. */
export async function publication(attempt: Attempt, steps: StepOptions): Promise<Verdict> {
  const { publishAndHandOver, publish, handOver } = proxyLocalActivities<ProposalActivities>(steps.local);
  if (joinsSteps()) return publishAndHandOver(attempt);
  const verdict = await publish(attempt);
  const next = verdict.state === 'done' && (verdict as Published).result.integration;
  if (next) await handOver(next);
  return verdict;
}

/** Lands a head, in as many rows as that takes. While it is blocked it sleeps, and holds no place in the queue. */
export async function integration(attempt: Attempt, steps: StepOptions): Promise<Verdict> {
  const { planAndLand, planIntegration } = proxyLocalActivities<ProposalActivities>(steps.local);
  const sleep = wakeableSleep();
  while (!workflowInfo().continueAsNewSuggested) {
    const move = await (joinsSteps() ? planAndLand : planIntegration)(attempt);
    if ('verdict' in move) return move.verdict;
    if ('waitMs' in move) {
      await sleep(move.waitMs);
      continue;
    }
    const outcome = await awaitTurn(move.ticket, steps, sleep);
    if (outcome.state !== 'clash' && outcome.state !== 'blocked') return outcome as Verdict;
  }
  return continueAsNew<typeof integration>(attempt, steps);
}
