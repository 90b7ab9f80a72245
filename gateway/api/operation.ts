import { randomUUID } from 'node:crypto';
import type { Done } from '../../core/contracts/operations';
import { fingerprint, operationId } from '../../core/operation-id';
import type { NewOperation, Operation } from '../../db/operations';
import { awaitOperation, type AwaitOptions } from '../../monorepo/operations/await';
import { outcomeUnknown } from '../git/incoming';
import { Problem } from '../problem';
import type { Call } from './route';

type AnyCall = Call<unknown, unknown, unknown>;

/** Refusals that say "not now" or "not you". Any other conflicts with the state of things, and is 409. */
const STATUS_BY_CODE: Record<string, number> = {
  OUT_OF_SCOPE: 403,
  ROLE_REQUIRED: 403,
  TOKEN_REVOKED: 403,
  QUEUE_FULL: 429,
  SYSTEM_ERROR: 500,
  QUEUE_PAUSED: 503,
  QUEUE_STOPPED: 503,
  QUEUE_BYPASS_DETECTED: 503,
  DEADLINE_EXCEEDED: 503,
  DISK_FULL: 507,
};

/** The id comes from the requester and its `Idempotency-Key`; with no key, every request is a new operation. */
export function keyedIdentity(
  { repo, requester, idempotencyKey = randomUUID() }: AnyCall,
  kind: string,
  normalisedRequest: unknown,
): Pick<NewOperation, 'operationId' | 'fingerprint' | 'kind' | 'requester'> {
  return {
    operationId: operationId(repo.installationId, ['key', requester.name, idempotencyKey]),
    fingerprint: fingerprint(kind, normalisedRequest),
    kind,
    requester: requester.name,
  };
}

/** Waits until the operation has a verdict or is blocked. It answers 504 if the outcome is unknown. */
export async function awaitAnswer<Request>(
  { repo, signal, ctx }: AnyCall,
  operation: Operation<Request>,
  until?: AwaitOptions['until'],
): Promise<Operation<Request>> {
  // The server is the silent one here, and the operation's deadline bounds the wait.
  ctx.req.socket.setTimeout(0);
  const found = await awaitOperation(repo, operation, { signal, until });
  const { operationId } = operation;
  if (!found) throw new Problem(504, outcomeUnknown(operationId), { operationId });
  return found;
}

/** The verdict of an operation that succeeded. A refusal is thrown, with the operation's id. */
export function requireDone(
  { verdict, operationId }: Operation,
  statusByCode: Record<string, number> = {},
  more: object = {},
): Done {
  if (!verdict) throw new Problem(504, outcomeUnknown(operationId), { operationId });
  if (verdict.state === 'done') return verdict;
  const { code } = verdict.refusal;
  throw new Problem(statusByCode[code] ?? STATUS_BY_CODE[code] ?? 409, verdict.refusal, { operationId, ...more });
}
