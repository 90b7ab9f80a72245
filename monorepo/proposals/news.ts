import { randomUUID } from 'node:crypto';
import type { RepoPath } from '../../core/paths';
import { isRefusal, type Refusal } from '../../core/refusal';
import { appendAudit, appendEvents, type AuditEntry, type OutboxEvent } from '../../db/journal';
import { takeWriteLock } from '../../db/locks';
import { transaction } from '../../db/pool';
import type { Proposal } from '../../db/proposals';
import type { Tx } from '../../db/sql';
import type { Monorepo } from '../monorepo';
import { wakeBlocked } from './wake';

/** A decision, which goes both into the audit log and out as an event. */
export interface News {
  type: string;
  actor: string;
  path: RepoPath;
  operationId?: string;
  data: object;
}

export function newsOf(
  { id, path, head }: Pick<Proposal, 'id' | 'path' | 'head'>,
  what: string,
  actor: string,
  data: object = {},
): News {
  return { type: `proposal.${what}`, actor, path, data: { proposalId: id, head, ...data } };
}

export function asEvent({ type, actor, path, operationId, data }: News): OutboxEvent {
  return { id: randomUUID().replaceAll('-', ''), type, data: { path, requester: actor, operationId, ...data } };
}

export function asAudit({ type, actor, path, operationId, data }: News): AuditEntry {
  return { actor, action: type, path, operationId, detail: data };
}

export async function writeNews(tx: Tx, news: News): Promise<void> {
  await Promise.all([appendAudit(tx, [asAudit(news)]), appendEvents(tx, [asEvent(news)])]);
}

/** Changes something that policy reads. The write lock puts it wholly before or after any landing. */
export async function changeFact<T>(
  repo: Monorepo,
  work: (tx: Tx) => Promise<{ result: T; news?: News } | Refusal>,
): Promise<T | Refusal> {
  const changed = await transaction(repo.db, async (tx) => {
    await takeWriteLock(tx);
    const outcome = await work(tx);
    if (!isRefusal(outcome) && outcome.news) await writeNews(tx, outcome.news);
    return outcome;
  });
  if (isRefusal(changed)) return changed;
  // This only saves time: the outbox does the same, and survives a crash.
  if (changed.news) wakeBlocked(repo, [asEvent(changed.news)]).catch(() => undefined);
  return changed.result;
}
