import { randomUUID } from 'node:crypto';
import { fingerprint, operationId } from '../../core/ids';
import type { Done } from '../../core/operations';
import type { RefusalCode } from '../../core/refusal-codes';
import type { NewOperation, Operation } from '../../db/operations';
import { awaitOperation, type AwaitOptions } from '../../monorepo/queue/await';
import { outcomeUnknown } from '../git/incoming';
import { Problem } from '../problem';
import type { Call } from './route';

type AnyCall = Call<unknown, unknown, unknown>;

/** Exceptions to the catalogue: these are 409 as an operation's verdict, except on the worktree routes. */
const CONFLICTS_AS_VERDICTS: RefusalCode[] = [
  'BAD_PACK',
  'NESTED_TOO_DEEP',
  'NOT_A_CHECKOUT',
  'NOT_FOUND',
  'NOT_OWNER',
  'OUTSIDE_ROOTS',
  'UNKNOWN_BASE',
  'UNSUPPORTED_PLATFORM',
  'WORKTREE_ARCHIVED',
];

/** The id comes from the requester and its `Idempotency-Key`; with no key, every request is a new operation. */
export function keyedIdentity(
  { repo, requester, idempotencyKey = randomUUID() }: AnyCall,
  kind: NewOperation['kind'],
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
  if (!found) throw new Problem(outcomeUnknown(operationId), { operationId });
  return found;
}

/** The verdict of an operation that succeeded. A refusal is thrown, with the operation's id. */
export function requireDone(
  { verdict, operationId }: Operation,
  more: object = {},
  conflicts = CONFLICTS_AS_VERDICTS,
): Done {
  if (!verdict) throw new Problem(outcomeUnknown(operationId), { operationId });
  if (verdict.state === 'done') return verdict;
  const problem = new Problem(verdict.refusal, { operationId, ...more });
  throw conflicts.includes(verdict.refusal.code) ? problem.overrideStatus(409) : problem;
}
