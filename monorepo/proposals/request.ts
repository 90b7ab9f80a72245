import { fingerprint, operationId } from '../../core/ids';
import type { Attempt } from '../../core/operations';
import type { Published } from '../../core/proposals/rules';
import type { IntegrationRequest } from '../../core/queue';
import type { Refusal } from '../../core/refusal';
import { REFUSALS, type RefusalCode } from '../../core/refusal-codes';
import { findLatestAttempt, readAttempt, type Operation } from '../../db/operations';
import { noteIntegration, readProposal, type Proposal } from '../../db/proposals/proposals';
import type { Db, Tx } from '../../db/sql';
import type { Monorepo } from '../monorepo';
import { conclude, wakeWorkflows } from '../operations/conclude';
import { recordOperation, type Recorded } from '../operations/record';
import { awaitOperation, type AwaitOptions } from '../queue/await';
import { isStillBlocked } from './waker';

export type Integration = Operation<IntegrationRequest>;

/** Asks for the proposal's head to land, or joins whoever has. The caller holds the proposal's row. */
export async function requestIntegration(
  repo: Monorepo,
  tx: Tx,
  proposal: Proposal,
  requester: string,
  fence: number | undefined,
): Promise<Integration> {
  const { id, path, head, owner } = proposal;
  const identity = ['integration', id, head];
  const named = { operationId: operationId(repo.installationId, identity), fingerprint: fingerprint(...identity) };
  const operation = {
    ...((await findRewritten(tx, proposal, named.operationId)) ?? named),
    kind: 'integration' as const,
    path,
    requester,
    request: { proposalId: id, head },
    pushedCommit: head,
  };
  const [recorded] = await Promise.all([
    recordOperation(tx, operation, { waitSeconds: repo.settings.limits.waitSeconds }),
    noteIntegration(tx, {
      id,
      integrationId: operation.operationId,
      integrators: [...new Set([...proposal.integrators, requester])],
      // The token is the owner's to show or withdraw. Anyone else's request leaves it.
      fence: fence ?? (requester === owner ? null : proposal.fence),
    }),
  ]);
  return (recorded as Recorded<IntegrationRequest>).operation;
}

/** An integration that was waiting during a purge goes on with the new head, under the id that the old head gave it. */
async function findRewritten(
  tx: Tx,
  { integrationId, head }: Proposal,
  expectedId: string,
): Promise<Pick<Operation, 'operationId' | 'fingerprint'> | undefined> {
  if (integrationId === null || integrationId === expectedId) return undefined;
  const last = await findLatestAttempt<IntegrationRequest>(tx, integrationId);
  const goesOn = last && !last.verdict && last.request.head === head;
  return goesOn ? { operationId: last.operationId, fingerprint: last.fingerprint } : undefined;
}

/** A repeat with the same key gets the recorded outcome, a refusal too, unless that only said to try again. */
export async function wasDecided(db: Db, { verdict }: Operation, alsoPassing?: RefusalCode): Promise<boolean> {
  const integration = verdict?.state === 'done' && (verdict as Published).result.integration;
  const last = integration ? (await readAttempt(db, integration)).verdict : verdict;
  if (!last || last.state === 'done') return true;
  return last.refusal.code !== alsoPassing && !REFUSALS[last.refusal.code].retry;
}

/** Ends the integration of a head that is no longer proposed. One that is being landed finds that out in its round. */
export async function abortIntegration(
  repo: Monorepo,
  id: string | null,
  refusal: Refusal,
  actor: string,
): Promise<void> {
  const operation = id === null ? undefined : await findLatestAttempt(repo.db, id);
  if (operation && !operation.verdict) await conclude(repo, operation, { state: 'cancelled', refusal }, { actor });
}

/** Waits for a verdict or a block. A block from before this request is looked at again, since the request may lift it. */
export async function awaitIntegration(
  repo: Monorepo,
  attempt: Attempt,
  options: AwaitOptions,
): Promise<Integration | undefined> {
  const operation = await readAttempt<IntegrationRequest>(repo.db, attempt);
  if (operation.state !== 'blocked') return awaitOperation(repo, operation, options);
  const proposal = await readProposal(repo.db, operation.request.proposalId);
  if (await isStillBlocked(repo, proposal, options.signal)) return operation;

  wakeWorkflows(repo, [operation.operationId]);
  const giveUpAt = Date.now() + repo.settings.limits.waitSeconds * 1000;
  const isJudgedAgain = ({ revision, override }: Proposal): boolean => revision > proposal.revision && !override;
  const until = async ({ state }: Operation): Promise<boolean> =>
    state === 'blocked' && (Date.now() > giveUpAt || isJudgedAgain(await readProposal(repo.db, proposal.id)));
  return awaitOperation(repo, operation, { ...options, until });
}
