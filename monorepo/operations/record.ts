import type { IntegrationRequest } from '../../core/queue';
import { isRefusal, refusal, type Refusal } from '../../core/refusal';
import { appendAudit, appendEvents } from '../../db/journal';
import { holdingOffGc } from '../../db/locks';
import { findLatestAttempt, insertAttempt, type NewOperation, type Operation } from '../../db/operations';
import type { Db } from '../../db/sql';
import type { Monorepo } from '../monorepo';
import { conclude, wakeWorkflows } from './conclude';
import { asEvent, newsOf } from './news';

export interface Recorded<Request = unknown> {
  operation: Operation<Request>;
  /** False for a repeat that joins an attempt, or gets a recorded result. */
  isNew: boolean;
}

export interface RecordOptions<Request> {
  waitSeconds: number;
  /** Whether a finished attempt still answers the request. By default one that is done does, and no other. */
  stands?: (finished: Operation<Request>) => Promise<boolean> | boolean;
}

const MOST_RACES = 16;

export const KEY_REUSED = refusal(
  'IDEMPOTENCY_KEY_REUSED',
  'This Idempotency-Key was used for another request.',
  'Send the same request again, or use a new key.',
);

/** Decides what is a repeat. Temporal cannot: it forgets an id when retention ends, and never compares inputs. */
export async function recordOperation<Request>(
  db: Db,
  operation: NewOperation<Request>,
  { waitSeconds, stands = ({ state }) => state === 'done' }: RecordOptions<Request>,
): Promise<Recorded<Request> | Refusal> {
  for (let attempt = 1, races = 0; races < MOST_RACES; races++) {
    const inserted = await insertAttempt(db, operation, attempt, waitSeconds);
    if (inserted) return { operation: inserted, isNew: true };
    const latest = await findLatestAttempt<Request>(db, operation.operationId);
    if (!latest) continue;
    if (latest.fingerprint !== operation.fingerprint) return KEY_REUSED;
    if (!latest.verdict || (await stands(latest))) return { operation: latest, isNew: false };
    attempt = latest.attempt + 1;
  }
  throw new Error(`operation ${operation.operationId} keeps starting and ending`);
}

/** Withdraws an operation of any kind that has not begun to take effect. Cancelling twice is no error. */
export async function cancelOperation(
  repo: Monorepo,
  actor: string,
  { operationId, attempt }: Operation,
): Promise<Refusal | undefined> {
  const reason = refusal(
    'CANCELLED',
    `The operation was cancelled by ${actor}.`,
    `To run it after all: trunkline op retry ${operationId}`,
  );
  const verdict = await conclude(repo, { operationId, attempt }, { state: 'cancelled', refusal: reason }, { actor });
  if (verdict?.state === 'cancelled') return undefined;
  const look = `See how it ended: trunkline op show ${operationId}`;
  return verdict
    ? refusal('OPERATION_FINISHED', `Operation ${operationId} has already ended as ${verdict.state}.`, look)
    : refusal('OPERATION_RUNNING', `Operation ${operationId} is taking effect, and can no longer be cancelled.`, look);
}

/**
 * Gives a failed or cancelled operation a new attempt, and any other the one it has. The attempt stays in the first
 * requester's name, so whoever retries it lends it no authority.
 */
export async function retryOperation(repo: Monorepo, actor: string, last: Operation): Promise<Operation | Refusal> {
  const { operationId, kind, path, requester, fingerprint, request, pushedCommit } = last;
  if (last.state === 'blocked') wakeWorkflows(repo, [operationId]);
  if (!last.verdict || last.state === 'done') return last;
  return holdingOffGc(repo.uploadDb, async (db) => {
    if (pushedCommit && !(await repo.store.info([pushedCommit]))[0]) {
      return refusal('OBJECTS_GONE', `Commit ${pushedCommit} is no longer stored.`, 'Push it again from its clone.');
    }
    const again = { operationId, kind, path, requester, fingerprint, request, pushedCommit };
    const recorded = await recordOperation(db, again, { waitSeconds: repo.settings.limits.waitSeconds });
    if (isRefusal(recorded)) return recorded;
    if (recorded.isNew) await appendAudit(db, [{ actor, action: `${kind}.retried`, path, operationId }]);
    if (recorded.isNew && kind === 'integration') {
      const { proposalId: id, head } = request as IntegrationRequest;
      await appendEvents(db, [
        asEvent(newsOf({ id, path, head }, 'proposal.requested', { requester: actor, operationId }, {})),
      ]);
    }
    return recorded.operation;
  });
}
