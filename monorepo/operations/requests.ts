import { randomUUID } from 'node:crypto';
import { deny, hasRole, type Requester } from '../../core/access';
import { fingerprint, operationId } from '../../core/ids';
import { refusal, type Refusal } from '../../core/refusal';
import { readsOperation } from '../../core/veil';
import { findLatestAttempt, type NewOperation, type Operation } from '../../db/operations';
import type { Monorepo } from '../monorepo';

/** Who sent a request to the API, and with which `Idempotency-Key`. */
export interface Caller {
  requester: Requester;
  idempotencyKey?: string;
  /** Fires if the caller hangs up. That cancels nothing: it only ends a wait. */
  signal: AbortSignal;
}

type Identity = Pick<NewOperation, 'operationId' | 'fingerprint' | 'kind' | 'requester'>;

/** For the API: the id comes from the requester and its key. With no key, every request is a new operation. */
export function keyedIdentity(repo: Monorepo, caller: Caller, kind: Identity['kind'], request: unknown): Identity {
  const requester = caller.requester.name;
  const id = operationId(repo.installationId, ['key', requester, caller.idempotencyKey ?? randomUUID()]);
  return { operationId: id, fingerprint: fingerprint(kind, request), kind, requester };
}

/** For a push, which has no key: the id comes from what is pushed, so the same push again is the same operation. */
export function pushIdentity(repo: Monorepo, requester: string, kind: Identity['kind'], ...parts: unknown[]): Identity {
  const id = operationId(repo.installationId, [kind, ...parts]);
  return { operationId: id, fingerprint: fingerprint(kind, ...parts), kind, requester };
}

export const NO_SUCH_OPERATION = refusal(
  'NOT_FOUND',
  'No operation has that id.',
  'Find one by its commit: trunkline op find COMMIT',
);

/** The operation's latest attempt, for its own requester or an admin of its path. */
export async function findOwnOperation(repo: Monorepo, requester: Requester, id: string): Promise<Operation | Refusal> {
  const operation = await findLatestAttempt(repo.db, id);
  if (!operation || !readsOperation(requester, operation)) return NO_SUCH_OPERATION;
  if (operation.requester === requester.name) return operation;
  if (hasRole(requester, 'admin')) return deny(requester, 'admin', operation.path) ?? operation;
  return refusal('NOT_OWNER', `Operation ${id} belongs to ${operation.requester}.`, 'Use that token, or ask an admin.');
}

export function outcomeUnknown(id: string): Refusal {
  return refusal(
    'OUTCOME_UNKNOWN',
    `The outcome of operation ${id} is unknown: it may still take effect.`,
    `find out:  trunkline op show ${id}`,
    'or repeat the request, which never takes effect twice',
  );
}
