import { fingerprint } from '../../core/ids';
import type { Attempt, Verdict } from '../../core/operations';
import { ROOT, type RepoPath } from '../../core/paths';
import { headChanged } from '../../core/proposals/rules';
import { PURGED_MEANWHILE, type Leak } from '../../core/purge';
import { MAIN } from '../../core/push';
import type { IntegrationRequest } from '../../core/queue';
import { failed } from '../../core/refusal';
import { appendAudit } from '../../db/journal';
import { TOPICS } from '../../db/notifier';
import { insertAttempt, saveVerdicts, type Operation } from '../../db/operations';
import { lockProposals, readProposal } from '../../db/proposals/proposals';
import { insertWakeups } from '../../db/proposals/wakeups';
import { listActiveHeads, listEveryRef, lockOperationsAtWork, resetDerived } from '../../db/purge';
import { closeRows, lockControl } from '../../db/queue';
import { insertPurged } from '../../db/secrets';
import type { Db, Tx } from '../../db/sql';
import { findViewsAround, readRoot, saveMoves } from '../../db/views';
import type { Rewriter } from '../../git/purge/rewriter';
import { failpoint } from '../../runtime/failpoints';
import type { Monorepo } from '../monorepo';
import { auditOf } from '../operations/conclude';
import { newsOf, writeNews } from '../operations/news';
import { requestIntegration } from '../proposals/request';
import { namesAny, purgeRows } from './rows';

export interface Purge {
  operationId: string;
  actor: string;
  leak: Leak;
  rewriter: Rewriter;
}

/** What a purge changes in the database. */
export interface Reach {
  refs: { path: RepoPath; ref: string; oldId: string; newId: string }[];
  proposals: number[];
  rows: Record<string, number>;
}

export interface Switched extends Reach {
  /** Operations that it ended, and integrations that take their place. */
  ended: Attempt[];
  restarted: Operation[];
}

const OBJECTS_PER_INSERT = 5000;

export async function findMoving(db: Db, { replaced, newIdOf }: Rewriter): Promise<Omit<Reach, 'rows'>> {
  const [refs, heads] = await Promise.all([listEveryRef(db), listActiveHeads(db)]);
  return {
    refs: refs
      .filter(({ id }) => replaced.has(id))
      .map(({ id, ...ref }) => ({ ...ref, oldId: id, newId: newIdOf(id) })),
    proposals: heads.filter(({ head }) => replaced.has(head)).map(({ id }) => id),
  };
}

/** The one transaction in which every ref and row goes over to the new history. The caller keeps all writers out. */
export async function switchHistory(repo: Monorepo, tx: Tx, purge: Purge): Promise<Switched> {
  const { operationId, actor, leak, rewriter } = purge;
  await lockControl(tx);
  const ended = await endStranded(tx, purge);
  const active = await lockProposals(
    tx,
    (await listActiveHeads(tx)).map(({ id }) => id),
  );
  const moving = await findMoving(tx, rewriter);

  const map = [
    ...[...rewriter.replaced].map(([id, { type }]) => ({ id, type, newId: rewriter.newIdOf(id), operationId })),
    ...[...rewriter.largeFiles.replaced].map(([id, { oid }]) => ({ id, type: 'lfs', newId: oid, operationId })),
  ];
  for (let at = 0; at < map.length; at += OBJECTS_PER_INSERT)
    await insertPurged(tx, map.slice(at, at + OBJECTS_PER_INSERT));
  await resetDerived(tx, rewriter.hasRenamed);
  const rows = await purgeRows(tx, { leak, newIdOf: rewriter.newIdOf });
  await failpoint('purge.rowsChanged');

  // The reflog now reads as if the new history had always been. This step outdates what was worked out from the old.
  const paths = moving.refs.filter(({ ref }) => ref === MAIN).map(({ path }) => path);
  const views = await findViewsAround(tx, paths, []);
  await saveMoves(
    tx,
    views.map(({ path, ...tip }) => ({ path, from: tip, to: tip, reason: 'purged', operationId })),
  );

  for (const { id, head: formerHead, keepsDraft: draft } of active.filter(({ head }) => rewriter.replaced.has(head))) {
    const by = { requester: actor, operationId };
    await writeNews(tx, newsOf(await readProposal(tx, id), 'proposal.updated', by, { draft, formerHead }));
  }
  const restarted: Operation[] = [];
  for (const { request, requester } of ended.filter(({ kind }) => kind === 'integration')) {
    const proposal = await readProposal(tx, (request as IntegrationRequest).proposalId);
    if (proposal.stage !== 'active' || proposal.head !== rewriter.newIdOf((request as IntegrationRequest).head))
      continue;
    restarted.push(await requestIntegration(repo, tx, proposal, requester, proposal.fence ?? undefined));
  }
  await insertWakeups(
    tx,
    active.map(({ id }) => id),
    0,
  );
  await record(repo, tx, purge, moving);
  await repo.notifier.tellAll(tx, [TOPICS.round, TOPICS.wakeups]);
  return { ...moving, rows, ended, restarted };
}

/** An operation at work carries its ids from step to step, so one that names the old history cannot go on. */
async function endStranded(tx: Tx, { actor, rewriter: { newIdOf } }: Purge): Promise<Operation[]> {
  const stranded = (await lockOperationsAtWork(tx)).filter(
    ({ kind, request, pushedCommit }) =>
      !kind.endsWith('Worktree') && namesAny(JSON.stringify([request, pushedCommit]), newIdOf),
  );
  for (const operation of stranded) {
    const { operationId, attempt, kind, rowId } = operation;
    const { proposalId, head } = operation.request as IntegrationRequest;
    const verdict: Verdict =
      kind === 'integration'
        ? { state: 'cancelled', refusal: headChanged(proposalId, newIdOf(head)) }
        : failed(PURGED_MEANWHILE);
    await saveVerdicts(tx, [{ operationId, attempt, verdict }]);
    if (rowId !== null) await closeRows(tx, [{ id: rowId, outcome: verdict }]);
    await appendAudit(tx, [auditOf(operation, verdict, actor)]);
  }
  return stranded;
}

/** The operation is done as it is made. It has no workflow, whose history would have to hold the text. */
async function record(repo: Monorepo, tx: Tx, purge: Purge, { refs, proposals }: Omit<Reach, 'rows'>): Promise<void> {
  const { operationId, actor, rewriter } = purge;
  const operation = { operationId, kind: 'purge' as const, path: ROOT, requester: actor, request: {} };
  await insertAttempt(tx, { ...operation, fingerprint: fingerprint('purge') }, 1, repo.settings.limits.waitSeconds);
  const rootCommit = (await readRoot(tx)).commit;
  const result = { objects: rewriter.replaced.size, refs: refs.length, proposals: proposals.length };
  await saveVerdicts(tx, [{ operationId, attempt: 1, verdict: { state: 'done', rootCommit, result } }]);
  await writeNews(tx, { type: 'history.purged', actor, path: ROOT, operationId, data: { rootCommit, ...result } });
}
