import { BYTES } from '../../core/api/contract';
import type { Refusal } from '../../core/refusal';
import type { RefusalCode } from '../../core/refusal-codes';
import type { Operation } from '../../db/operations';
import { pipeGit } from '../../git/pipe';
import { outcomeUnknown } from '../../monorepo/operations/requests';
import { awaitOperation } from '../../monorepo/queue/await';
import { Problem } from '../problem';
import { keepTurn } from '../turns';
import type { Call } from './router';

/** Lifts the connection's timeout, for a route that waits in silence until some work ends. */
export function allowSilence({ ctx }: Call): void {
  ctx.req.socket.setTimeout(0);
}

/** Waits until the operation has a verdict or is blocked. It answers 504 if the outcome is unknown. */
export async function awaitAnswer(call: Call, operation: Operation): Promise<Operation> {
  allowSilence(call);
  const found = await awaitOperation(call.repo, operation, { signal: call.signal });
  const { operationId } = operation;
  if (!found) throw new Problem(outcomeUnknown(operationId), { operationId });
  return found;
}

/** Exceptions to the catalogue: as the verdict of a proposal's operation, or of a retry, these are 409. */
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

export function verdictProblem(reason: Refusal, more: { operationId: string }): Problem {
  const problem = new Problem(reason, more);
  return CONFLICTS_AS_VERDICTS.includes(reason.code) ? problem.overrideStatus(409) : problem;
}

/** Headers for bytes that any pusher can choose: no browser may show them, run them or embed them in another site. */
export const INERT = {
  'Content-Type': BYTES,
  'Content-Disposition': 'attachment',
  'Content-Security-Policy': "default-src 'none'; sandbox",
  'Cross-Origin-Resource-Policy': 'same-origin',
};

/** Answers with what git prints, however much that is. */
export async function streamAnswer({ ctx, repo, turns }: Call, args: string[]): Promise<void> {
  await keepTurn(turns.inFlight);
  ctx.respond = false;
  try {
    await pipeGit(repo.store, args, ctx.res);
  } catch (error) {
    if (!ctx.headerSent) throw error;
    // Only a broken connection tells the client that the rest will never come.
    if (!ctx.res.destroyed) repo.log.error({ err: error, args }, 'an answer could not be read');
    ctx.res.destroy();
  }
  ctx.res.end();
}
