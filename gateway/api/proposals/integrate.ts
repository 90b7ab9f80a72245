import { z } from 'zod';
import type { Attempt } from '../../../core/operations';
import { headChanged, proposalEnded } from '../../../core/proposals/rules';
import { findLatestAttempt, saveVerdicts } from '../../../db/operations';
import { transaction } from '../../../db/pool';
import { lockProposals, type Proposal } from '../../../db/proposals/proposals';
import type { Tx } from '../../../db/sql';
import { newsOf, writeNews } from '../../../monorepo/operations/news';
import { recordOperation } from '../../../monorepo/operations/record';
import { denyIntegrator } from '../../../monorepo/proposals/actions';
import { requestIntegration, wasDecided } from '../../../monorepo/proposals/request';
import { orProblem } from '../../problem';
import { keyedIdentity } from '../operation';
import { route, type Call } from '../route';
import { answerWithOutcome, commitId, idParams, outcomeSchema, requireProposal } from './document';

const bodySchema = z.strictObject({
  head: commitId.optional().describe('Refuses if the proposal is at another.'),
  fence: z.int().min(1).optional().describe("The fencing token of the owner's exclusive lease."),
  wait: z.boolean().optional().describe('Waits through a block.'),
});

type IntegrateCall = Call<{ id: number }, unknown, z.output<typeof bodySchema>>;

export const INTEGRATE_ROUTE = route({
  method: 'POST',
  path: '/proposals/:id/integrate',
  summary: 'Land a proposal if policy allows: 200 once it has landed, 202 while it is blocked',
  access: ['push', 'review'],
  keyed: true,
  params: idParams,
  body: bodySchema,
  response: outcomeSchema,
  async handle(call) {
    const { repo, requester, params, body } = call;
    const seen = await requireProposal(repo, params.id);
    orProblem(await denyIntegrator(repo, requester, seen));
    const integration = await transaction(repo.db, async (tx) => {
      const [proposal] = (await lockProposals(tx, [seen.id])) as [Proposal];
      // What this requester may do was judged by that head.
      const asking = (): Promise<Attempt | undefined> => ask(call, tx, proposal, body.head ?? seen.head);
      return call.idempotencyKey ? onceForKey(call, tx, proposal, asking) : asking();
    });
    return answerWithOutcome(call, { proposalId: seen.id, integration, wait: body.wait });
  },
});

async function ask(
  { repo, requester, body }: IntegrateCall,
  tx: Tx,
  proposal: Proposal,
  head: string,
): Promise<Attempt | undefined> {
  const { id, stage, integrationId } = proposal;
  if (stage === 'closed') orProblem(proposalEnded(id, stage));
  if (proposal.head !== head) orProblem(headChanged(id, proposal.head));
  if (stage === 'integrated') return findLatestAttempt(tx, integrationId ?? '');
  const integration = await requestIntegration(repo, tx, proposal, requester.name, body.fence);
  await writeNews(tx, newsOf(proposal, 'proposal.requested', { ...integration, requester: requester.name }, {}));
  return integration;
}

/** An integration's id comes from its proposal and head, so a key gets a record of its own, which points at that. */
async function onceForKey(
  call: IntegrateCall,
  tx: Tx,
  { id, path }: Proposal,
  asking: () => Promise<Attempt | undefined>,
): Promise<Attempt | undefined> {
  const request = { proposalId: id, head: call.body.head, fence: call.body.fence };
  const receipt = { ...keyedIdentity(call, 'integrationRequest', request), path, request };
  const { waitSeconds } = call.repo.settings.limits;
  const { operation } = orProblem(
    await recordOperation(tx, receipt, { waitSeconds, stands: (old) => wasDecided(tx, old) }),
  );
  if (operation.verdict?.state === 'done') return operation.verdict.result?.integration as Attempt | undefined;
  const asked = await asking();
  const integration = asked && { operationId: asked.operationId, attempt: asked.attempt };
  const verdict = { state: 'done' as const, result: { proposalId: id, integration } };
  await saveVerdicts(tx, [{ operationId: operation.operationId, attempt: operation.attempt, verdict }]);
  return integration;
}
