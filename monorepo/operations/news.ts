import { randomUUID } from 'node:crypto';
import type { EventData, EventType, OutboxEvent } from '../../core/events';
import type { Verdict } from '../../core/operations';
import type { RepoPath } from '../../core/paths';
import type { IntegrationRequest } from '../../core/queue';
import { appendAudit, appendEvents, type AuditEntry } from '../../db/journal';
import type { Proposal } from '../../db/proposals/proposals';
import type { Tx } from '../../db/sql';

/** Something that happened, which goes both into the audit log and out as an event. */
export type News<Types extends EventType = EventType> = {
  [Type in Types]: { type: Type; actor: string; path: RepoPath; operationId?: string; data: EventData<Type> };
}[Types];

export function newsOf<Type extends Extract<EventType, `proposal.${string}`>>(
  { id, path, head }: Pick<Proposal, 'id' | 'path' | 'head'>,
  type: Type,
  { requester, operationId }: { requester: string; operationId?: string },
  data: Omit<EventData<Type>, 'proposalId' | 'head'>,
): News {
  return { type, actor: requester, path, operationId, data: { proposalId: id, head, ...data } } as News;
}

/** The news of an integration that ends without landing, if that changes its proposal's state. */
export function newsOfRefused(
  { path, operationId }: { path: RepoPath; operationId: string },
  { proposalId: id, head }: IntegrationRequest,
  verdict: Verdict,
  requester: string,
): News | undefined {
  // Any other cancellation follows from a new head or a closing, which have their own news.
  if (verdict.state === 'done' || (verdict.state === 'cancelled' && verdict.refusal.code !== 'CANCELLED'))
    return undefined;
  const type = verdict.state === 'failed' ? 'proposal.rejected' : 'proposal.cancelled';
  return newsOf({ id, path, head }, type, { requester, operationId }, { refusal: verdict.refusal });
}

export function asEvent({ type, actor, path, operationId, data }: News): OutboxEvent {
  const id = randomUUID().replaceAll('-', '');
  return { id, type, data: { path, requester: actor, operationId, ...data } } as OutboxEvent;
}

export function asAudit({ type, actor, path, operationId, data }: News): AuditEntry {
  return { actor, action: type, path, operationId, detail: data };
}

export async function writeNews(tx: Tx, news: News): Promise<void> {
  await Promise.all([appendAudit(tx, [asAudit(news)]), appendEvents(tx, [asEvent(news)])]);
}
