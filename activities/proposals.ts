import { Context } from '@temporalio/activity';
import type { Attempt, Verdict } from '../core/operations';
import type { Move } from '../core/proposals/rules';
import type { IntegrationRequest } from '../core/queue';
import { readAttempt } from '../db/operations';
import type { Monorepo } from '../monorepo/monorepo';
import { Integrator } from '../monorepo/proposals/integrator';
import { publish, type PublicationRequest } from '../monorepo/proposals/publish';
import { failpoint } from '../runtime/failpoints';
import { step } from './support';

export interface ProposalActivities {
  publish: (attempt: Attempt) => Promise<Verdict>;
  handOver: (integration: Attempt) => Promise<void>;
  planIntegration: (attempt: Attempt) => Promise<Move>;
}

export function proposalActivities(repo: Monorepo): ProposalActivities {
  const integrator = new Integrator(repo);
  return {
    async publish(attempt) {
      const done = await step<PublicationRequest, Verdict>(repo, 'publish', attempt, (wanted) => publish(repo, wanted));
      return done.verdict ?? done.next;
    },
    async handOver(integration) {
      await failpoint('handOver.before');
      const operation = await readAttempt(repo.db, integration);
      if (!operation.verdict) await repo.workflows.start(operation);
      await failpoint('handOver.after');
    },
    async planIntegration(attempt) {
      const done = await step<IntegrationRequest, Move>(repo, 'integrate', attempt, (operation) =>
        integrator.nextMove(operation, Context.current().cancellationSignal),
      );
      return done.verdict ? { verdict: done.verdict } : done.next;
    },
  };
}
