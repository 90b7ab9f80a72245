import { randomUUID } from 'node:crypto';
import type { RepoPath } from '../../core/paths';
import { appendAudit, appendEvents, type AuditEntry, type OutboxEvent } from '../../db/journal';
import type { Proposal } from '../../db/proposals/proposals';
import type { Tx } from '../../db/sql';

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
