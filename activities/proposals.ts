import { Context } from '@temporalio/activity';
import type { Attempt, Verdict } from '../core/operations';
import type { Move, PublicationRequest, Published } from '../core/proposals/rules';
import type { IntegrationRequest } from '../core/queue';
import { readAttempt } from '../db/operations';
import type { Monorepo } from '../monorepo/monorepo';
import { Integrator } from '../monorepo/proposals/integrator';
import { publish } from '../monorepo/proposals/publish';
import { isVerdict } from '../monorepo/queue/settle';
import { failpoint } from '../runtime/failpoints';
import type { QueueActivities } from './queue';
import { step } from './support';

export interface ProposalActivities {
  publishAndHandOver: (attempt: Attempt) => Promise<Verdict>;
  /** `planIntegration` and one `claimAndLand`. It gives the ticket if that brings no verdict. */
  planAndLand: (attempt: Attempt) => Promise<Move>;
  publish: (attempt: Attempt) => Promise<Verdict>;
  handOver: (integration: Attempt) => Promise<void>;
  planIntegration: (attempt: Attempt) => Promise<Move>;
}

export function proposalActivities(repo: Monorepo, { claimAndLand }: QueueActivities): ProposalActivities {
  const integrator = new Integrator(repo);
  const start = async (integration: Attempt): Promise<void> => {
    const operation = await readAttempt(repo.db, integration);
    if (!operation.verdict) await repo.workflows.start(operation);
  };
  const activities: ProposalActivities = {
    async publishAndHandOver(attempt) {
      const verdict = await activities.publish(attempt);
      const next = verdict.state === 'done' && (verdict as Published).result.integration;
      if (next) await activities.handOver(next);
      return verdict;
    },
    async planAndLand(attempt) {
      const move = await activities.planIntegration(attempt);
      const outcome = 'ticket' in move ? (await claimAndLand(move.ticket)).outcome : undefined;
      return outcome && isVerdict(outcome) ? { verdict: outcome } : move;
    },
    async publish(attempt) {
      const done = await step<PublicationRequest, Verdict>(repo, 'publish', attempt, (wanted) => publish(repo, wanted));
      const verdict = done.verdict ?? done.next;
      // The workflow hands over to the head's integration. Those below it in a stack start here, in their order.
      const below = (verdict.state === 'done' && (verdict as Published).result.below) || [];
      for (const { integration } of below) if (integration) await start(integration);
      return verdict;
    },
    async handOver(integration) {
      await failpoint('handOver.before');
      await start(integration);
      await failpoint('handOver.after');
    },
    async planIntegration(attempt) {
      const done = await step<IntegrationRequest, Move>(repo, 'integrate', attempt, (operation) =>
        integrator.nextMove(operation, Context.current().cancellationSignal),
      );
      return done.verdict ? { verdict: done.verdict } : done.next;
    },
  };
  return activities;
}
