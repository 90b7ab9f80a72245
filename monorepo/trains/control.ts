import { deny, hasRole, type Requester } from '../../core/access';
import { isRefusal, refusal, type Refusal } from '../../core/refusal';
import { noSuchRun, type RunProgress } from '../../core/trains/runs';
import { findLatestAttempt } from '../../db/operations';
import { transaction } from '../../db/pool';
import { findProposal, type ProposalStatus } from '../../db/proposals/proposals';
import { noteTrainNews } from '../../db/trains/riders';
import { findRun, lockRun, type RunRow } from '../../db/trains/runs';
import type { Monorepo } from '../monorepo';
import { retryOperation } from '../operations/record';
import { moveRun, wakeRun } from './runs';

/** Queues a run again, and asks again for the proposals that it rejected. They land if it passes. */
export async function retryRun(repo: Monorepo, requester: Requester, id: number): Promise<Refusal | undefined> {
  const proposals = await steer(repo, requester, id, (run) => {
    if (!run.finishedAt) return undefined;
    if (run.state !== 'failed' && !run.isHalted) return hasEnded(run);
    return { ...run, state: 'queued', retries: 0, losses: 0, isHalted: false, isRetried: true };
  });
  if (isRefusal(proposals)) return proposals;
  for (const { state, refusal, integrationId } of proposals) {
    if (state !== 'rejected' || !['CHECK_FAILED', 'CHECK_CANCELLED'].includes(refusal?.code ?? '')) continue;
    const last = await findLatestAttempt(repo.db, integrationId ?? '');
    const again = last && (await retryOperation(repo, requester.name, last));
    if (again && !isRefusal(again)) await repo.workflows.start(again);
  }
  return undefined;
}

/** The planner would only ask for the run again, so the rider that needs it is rejected as if it had failed. */
export async function cancelRun(repo: Monorepo, requester: Requester, id: number): Promise<Refusal | undefined> {
  const proposals = await steer(repo, requester, id, (run) => {
    if (run.finishedAt) return run.state === 'cancelled' ? undefined : hasEnded(run);
    return { ...run, state: 'cancelled', isHalted: true, reason: `${requester.name} cancelled it` };
  });
  wakeRun(repo, id);
  return isRefusal(proposals) ? proposals : undefined;
}

/** Changes a run for the owner of a proposal that it tests, or a reviewer of its directory. Gives those proposals. */
async function steer(
  repo: Monorepo,
  requester: Requester,
  id: number,
  change: (run: RunRow) => (RunProgress & { isRetried?: boolean }) | Refusal | undefined,
): Promise<ProposalStatus[] | Refusal> {
  const seen = await findRun(repo.db, id);
  if (!seen) return noSuchRun(id);
  const proposals = (await Promise.all(seen.proposals.map((one) => findProposal(repo.db, one)))).flatMap(
    (one) => one ?? [],
  );
  if (!proposals.some(({ owner }) => owner === requester.name)) {
    if (!hasRole(requester, 'review')) {
      return refusal('NOT_OWNER', `Run ${id} tests no proposal of ${requester.name}.`, 'Ask its owner or a reviewer.');
    }
    const denied = deny(requester, 'review', seen.path);
    if (denied) return denied;
  }
  return transaction(repo.db, async (tx) => {
    const run = await lockRun(tx, id);
    const next = run ? change(run) : noSuchRun(id);
    if (isRefusal(next)) return next;
    if (run && next) await Promise.all([moveRun(repo, tx, run, next, requester.name), noteTrainNews(tx)]);
    return proposals;
  });
}

function hasEnded({ id, state, reason }: RunRow): Refusal {
  const how = state === 'cancelled' ? `was cancelled, since ${reason}` : `has ${state}`;
  return refusal('RUN_ENDED', `Run ${id} ${how}.`, 'To see those that are wanted now: trunkline train');
}
