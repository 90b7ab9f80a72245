import { commitOutOfScope, deny, inScope, outOfScope, tokenRevoked, type Requester } from '../../core/access';
import type { StoredCommit } from '../../core/commit';
import type { Oid } from '../../core/oid';
import type { Verdict } from '../../core/operations';
import type { RepoPath } from '../../core/paths';
import {
  headChanged,
  titleOf,
  type Offered,
  type PublicationRequest,
  type Published,
} from '../../core/proposals/rules';
import { isRefusal, type Refusal } from '../../core/refusal';
import { lockAttempt, readAttempt, saveVerdicts, type Operation } from '../../db/operations';
import { transaction } from '../../db/pool';
import { readProposal, type Head } from '../../db/proposals/proposals';
import type { Db } from '../../db/sql';
import { findValidTokens } from '../../db/tokens';
import { readBrief, readCommit } from '../../git/commit';
import { failpoint } from '../../runtime/failpoints';
import type { Monorepo } from '../monorepo';
import { reportVerdict } from '../operations/conclude';
import { changeOutside, commitOutside } from '../policy/scope';
import { landingStands } from '../push/check';
import { inspectChange } from '../push/inspect';
import { surveyChange } from '../push/survey';
import { firstChanges, treeOf } from './compare';
import { traceLineage } from './lineage';
import { register, type Registered } from './register';
import { abortIntegration } from './request';
import { findTargets } from './targets';

type Publication = Operation<PublicationRequest>;

/** How often a publication starts again because a proposal that it would update has just landed or changed. */
const MOST_TRIES = 4;

/** Verifies a head, then in one transaction registers it, gives the verdict and records the integrations to follow. */
export async function publish(repo: Monorepo, operation: Publication): Promise<Verdict | Refusal> {
  for (let tries = 0; tries < MOST_TRIES; tries++) {
    const outcome = await tryPublishing(repo, operation);
    if (!outcome) continue;
    if (!('verdict' in outcome)) return outcome;
    await failpoint('publish.afterCommit');
    for (const { id, integrationId, newHead } of outcome.replaced) {
      await abortIntegration(repo, integrationId, headChanged(id, newHead), operation.requester);
    }
    repo.notifier.tellHere([operation.operationId]);
    reportVerdict(repo, operation, outcome.verdict);
    return outcome.verdict;
  }
  throw new Error('the proposals that the push updates keep changing');
}

async function tryPublishing(
  repo: Monorepo,
  operation: Publication,
): Promise<Registered | Verdict | Refusal | undefined> {
  const { operationId, attempt, path, requester, request } = operation;
  const verified = await verifyHead(repo, path, requester, request.head, request.branch?.name);
  if (isRefusal(verified)) return verified;
  const { head: whole, owner } = verified;
  const [before, after] = [await treeOf(repo.store, whole.base), await treeOf(repo.store, whole.head)];
  const cautions = await inspectChange(repo, { path, before, after });
  if (isRefusal(cautions)) return cautions;
  await failpoint('publish.verified');

  return transaction(repo.db, async (tx) => {
    const [earlier, targets] = await Promise.all([
      lockAttempt(tx, operation),
      findTargets(repo.store, tx, operation, whole),
    ]);
    if (earlier || isRefusal(targets)) return earlier ?? (targets as Refusal);
    const registered = await register({ repo, tx, operation, whole, owner }, targets);
    if (!registered) return undefined;
    registered.verdict.notes?.unshift(...cautions);
    await Promise.all([
      saveVerdicts(tx, [{ operationId, attempt, verdict: registered.verdict }]),
      repo.notifier.tellOthers(tx, [operationId]),
    ]);
    await failpoint('publish.beforeCommit');
    return registered;
  });
}

/** Whether a repeated push gets the first one's answer: if its proposals are as it left them, and have landed or still may. */
export async function publicationStands(repo: Monorepo, db: Db, { verdict, request }: Publication): Promise<boolean> {
  if (verdict?.state !== 'done') return false;
  const { below = [], ...top } = (verdict as Published).result;
  const stands = async ({ proposalId, integration, head = request.head }: Offered): Promise<boolean> => {
    const proposal = await readProposal(db, proposalId);
    if (proposal.head !== head || proposal.stage === 'closed') return false;
    // A draft that has since been asked to land is no longer kept one.
    if (!integration) return Boolean(request.draft) || proposal.keepsDraft;
    const followed = await readAttempt(db, integration);
    return !followed.verdict || landingStands(repo, db, followed);
  };
  for (const offered of [top, ...below]) if (!(await stands(offered))) return false;
  return true;
}

/** Whether a head's history is whole, within the limits, and changes only what its pusher may. */
async function verifyHead(
  repo: Monorepo,
  path: RepoPath,
  requester: string,
  head: Oid,
  branch: string | null | undefined,
): Promise<{ head: Head; owner: Requester } | Refusal> {
  const { store } = repo;
  const [[owner], lineage] = await Promise.all([
    findValidTokens(repo.db, [requester]),
    traceLineage(repo, path, head, branch),
  ]);
  if (!owner) return tokenRevoked(requester);
  if (isRefusal(lineage)) return lineage;
  const tip = await readCommit(store, head);
  const commits: StoredCommit[] = [];
  for (const id of lineage.commits) commits.push(await readBrief(store, id));
  const before = await treeOf(store, lineage.base);
  const refused = deny(owner, 'push') ?? (await surveyChange(store, { path, before, after: tip.tree, commits }));
  if (refused) return refused;

  // Commits that change no file would still move the directory's main.
  const isEmpty = commits.length > 0 && before === tip.tree && !inScope(owner, path);
  const outside = isEmpty ? path : await changeOutside(store, owner.paths, path, before, tip.tree);
  if (outside) return outOfScope(owner, outside);
  const strayed = await commitOutside(store, owner.paths, path, lineage.commits);
  if (strayed) return commitOutOfScope(owner, strayed);
  const span = { head, base: lineage.base ?? null };
  const files = (await firstChanges(store, path, span)).map((change) => change.path);
  return { owner, head: { ...span, title: titleOf(tip), commits: lineage.commits, files } };
}
