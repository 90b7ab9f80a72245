import type { Attempt, Verdict } from '../../core/operations';
import { BLOCKED_TOO_LONG } from '../../core/proposals/rules';
import type { IntegrationRequest } from '../../core/queue';
import { failed, overLimit, type Refusal } from '../../core/refusal';
import { appendAudit, type AuditEntry } from '../../db/journal';
import { readAttempt, saveVerdicts, type Operation } from '../../db/operations';
import { transaction } from '../../db/pool';
import { insertWakeupIfBlocked } from '../../db/proposals/wakeups';
import { closeRows, findPlace, lockControl, type Row } from '../../db/queue';
import type { Tx } from '../../db/sql';
import { counter } from '../../runtime/metrics';
import type { Monorepo } from '../monorepo';
import { newsOfRefused, writeNews } from './news';

const outcomes = counter('outcomes_total', 'Attempts that ended, by refusal code or OK', ['code']);

/** An operation, or its row. The audit log names a landing by its row's kind. */
type Subject = Pick<Operation | Row, 'operationId' | 'kind' | 'path' | 'requester'>;

export function auditOf(
  { operationId, kind, path, requester }: Subject,
  verdict: Verdict,
  actor = requester,
): AuditEntry {
  const detail =
    verdict.state === 'done'
      ? { landedCommit: verdict.landedCommit, rootCommit: verdict.rootCommit }
      : { code: verdict.refusal.code, message: verdict.refusal.message };
  return { actor, action: `${kind}.${verdict.state}`, path, operationId, detail };
}

/** Counts and logs a verdict that has been committed. */
export function reportVerdict(
  { log }: Monorepo,
  { operationId, kind, path, requester }: Subject,
  verdict: Verdict,
): void {
  const code = verdict.state === 'done' ? 'OK' : verdict.refusal.code;
  outcomes.inc({ code });
  log.info({ operationId, kind, path, requester, code }, `operation ${verdict.state}`);
}

/** Wakes sleeping workflows without waiting. A failure only costs time: each has a timer, or is left to the waker. */
export function wakeWorkflows({ db, workflows, log }: Monorepo, operationIds: string[]): void {
  async function wake(operationId: string): Promise<void> {
    const isWoken = await workflows.wake(operationId).catch((error: unknown) => {
      log.debug({ err: error, operationId }, 'a signal was lost');
      return false;
    });
    if (!isWoken) await insertWakeupIfBlocked(db, operationId);
  }
  for (const operationId of operationIds) {
    wake(operationId).catch((error: unknown) => log.debug({ err: error, operationId }, 'a wakeup was lost'));
  }
}

export interface ConcludeOptions {
  /** Who decided, if not the requester. */
  actor?: string;
  /** Ends the attempt only if this is still true once it is locked. */
  when?: (operation: Operation) => boolean;
  /** Writes that commit with the verdict, and only if this call gives it. */
  alongside?: (tx: Tx) => Promise<void>;
}

/**
 * Ends an attempt outside a round, withdrawing its row if that is queued. Gives the verdict that the attempt has now,
 * which may be an earlier one; or undefined if it has none, as when its row is running: only the round can say then.
 */
export async function conclude(
  repo: Monorepo,
  attempt: Attempt,
  verdict: Verdict,
  { actor, when = () => true, alongside }: ConcludeOptions = {},
): Promise<Verdict | undefined> {
  const { operation, parked } = await transaction(repo.db, async (tx) => {
    // The place is read first: a round that closes the row in between has then given the verdict too.
    const [, place, operation] = await Promise.all([lockControl(tx), findPlace(tx, attempt), readAttempt(tx, attempt)]);
    if (operation.verdict || place?.state === 'running' || !when(operation)) return { operation };
    if ((await saveVerdicts(tx, [{ operationId: attempt.operationId, attempt: attempt.attempt, verdict }])) === 0)
      return { operation: await readAttempt(tx, attempt) };
    const parked = place ? await closeRows(tx, [{ id: place.rowId, outcome: verdict }]) : [];
    await alongside?.(tx);
    const asked = operation.kind === 'integration' ? (operation.request as IntegrationRequest) : undefined;
    const news = asked && newsOfRefused(operation, asked, verdict, actor ?? operation.requester);
    if (news) await writeNews(tx, news);
    await appendAudit(tx, [auditOf(operation, verdict, actor)]);
    await repo.notifier.tellOthers(tx, [attempt.operationId]);
    return { operation, parked: operation.state === 'blocked' ? [attempt.operationId] : parked };
  });
  if (!parked) return operation.verdict ?? undefined;
  repo.notifier.tellHere([attempt.operationId]);
  reportVerdict(repo, operation, verdict);
  wakeWorkflows(repo, parked);
  return verdict;
}

/** For a step that refuses. If it is running late and the row is already in a round, it throws, to be tried again. */
export async function refuse(repo: Monorepo, attempt: Attempt, reason: Refusal): Promise<Verdict> {
  const verdict = await conclude(repo, attempt, failed(reason));
  if (!verdict) throw new Error(`operation ${attempt.operationId} is being landed`);
  return verdict;
}

export function deadlinePassed({ settings }: Monorepo): Refusal {
  return overLimit(
    'DEADLINE_EXCEEDED',
    'The operation waited too many seconds for its turn, and will not run',
    'waitSeconds',
    settings.limits.waitSeconds,
    'Try again. To see what holds it up: trunkline doctor',
  );
}

/** Ends the attempt if it is past its deadline and not being landed. */
export function expire(
  repo: Monorepo,
  attempt: Attempt & Partial<Pick<Operation, 'state'>>,
): Promise<Verdict | undefined> {
  const reason = attempt.state === 'blocked' ? BLOCKED_TOO_LONG : deadlinePassed(repo);
  return conclude(repo, attempt, failed(reason), { when: ({ isLate }) => isLate });
}
