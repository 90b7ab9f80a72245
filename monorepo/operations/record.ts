import { refusal, type Refusal } from '../../core/refusal';
import { findLatestAttempt, insertAttempt, type NewOperation, type Operation } from '../../db/operations';
import type { Db } from '../../db/sql';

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
