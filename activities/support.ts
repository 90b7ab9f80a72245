import { Context } from '@temporalio/activity';
import type { Attempt } from '../core/operations';
import type { Step } from '../core/queue';
import { isRefusal, type Refusal } from '../core/refusal';
import { extendDeadline, readAttempt, type Operation } from '../db/operations';
import type { Monorepo } from '../monorepo/monorepo';
import { refuse } from '../monorepo/operations/conclude';
import { onBehalfOf } from '../runtime/caller';
import { failpoint } from '../runtime/failpoints';

const HEARTBEAT_MS = 1000;

/** Runs one step of an attempt that has no verdict yet. A refusal becomes its verdict, so replay never revives it. */
export async function step<Request, Next>(
  repo: Monorepo,
  name: string,
  attempt: Attempt,
  work: (operation: Operation<Request>) => Promise<Next | Refusal>,
): Promise<Step<Next>> {
  await failpoint(`${name}.before`);
  const operation = await readAttempt<Request>(repo.db, attempt);
  if (operation.verdict) return { verdict: operation.verdict };
  const { requester, kind, path } = operation;
  const next = await onBehalfOf({ token: requester, work: `${kind} ${path}` }, () => work(operation));
  const result = isRefusal(next) ? { verdict: await refuse(repo, attempt, next) } : { next };
  await failpoint(`${name}.after`);
  return result;
}

/** Runs the long work of an ordinary activity. The signal fires if Temporal has given the activity to someone else. */
export async function withHeartbeats<T>(work: (signal: AbortSignal) => Promise<T>, onBeat?: () => void): Promise<T> {
  const context = Context.current();
  const timer = setInterval(() => {
    context.heartbeat();
    onBeat?.();
  }, HEARTBEAT_MS);
  try {
    return await work(context.cancellationSignal);
  } finally {
    clearInterval(timer);
  }
}

/** A `step` that may outlast the wait for a turn: the attempt's deadline moves on for as long as it is at work. */
export function longStep<Request, Next>(
  repo: Monorepo,
  name: string,
  attempt: Attempt,
  work: (operation: Operation<Request>, signal: AbortSignal) => Promise<Next | Refusal>,
): Promise<Step<Next>> {
  return withHeartbeats(
    (signal) => step<Request, Next>(repo, name, attempt, (operation) => work(operation, signal)),
    () => void extendDeadline(repo.db, attempt, repo.settings.limits.waitSeconds).catch(() => undefined),
  );
}
