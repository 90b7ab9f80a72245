import type { Oid } from '../oid';
import type { RepoPath } from '../paths';
import { PROPOSAL_REF } from '../proposals/rules';
import { refusal, type Refusal } from '../refusal';
import { oneLine } from '../text';

export const RUN_STATES = ['queued', 'running', 'passed', 'failed', 'cancelled'] as const;
export type RunState = (typeof RUN_STATES)[number];

/** How a try ended, as its runner says. `lost`: it could not run the check. `released`: it was told to stop. */
export const TRY_OUTCOMES = ['exited', 'timeout', 'lost', 'released'] as const;

export interface TryEnd {
  outcome: (typeof TRY_OUTCOMES)[number];
  exitCode?: number | null;
  reason?: string;
}

/** One check of one subject. Each time that a runner takes it is a try. */
export interface Run {
  id: number;
  path: RepoPath;
  check: string;
  subject: Oid;
  state: RunState;
  try: number;
  /** Failed tries that may still be followed by another. */
  retries: number;
  failures: number;
  /** Tries that ended with no result. */
  losses: number;
  /** It was cancelled by a person, or for too many lost tries. Whoever was waiting for it then is rejected. */
  isHalted: boolean;
  exitCode: number | null;
  /** Why its last try did not pass. */
  reason: string | null;
}

export type RunProgress = Pick<Run, 'state' | 'retries' | 'failures' | 'losses' | 'isHalted' | 'exitCode' | 'reason'>;

export const START_A_RUNNER = 'trunkline runner --jobs 4';

/** What becomes of a running run when its try ends. Only the command's own exit, or its timeout, is a failure. */
export function afterTry(
  run: RunProgress,
  { outcome, exitCode = null, reason }: TryEnd,
  mostLosses: number,
): RunProgress {
  if (outcome === 'released') return { ...run, state: 'queued', reason: 'its runner was stopped' };
  if (outcome === 'lost') {
    const losses = run.losses + 1;
    const why = oneLine(reason ?? 'its runner could not run it');
    if (losses < mostLosses) return { ...run, state: 'queued', losses, reason: why };
    return {
      ...run,
      state: 'cancelled',
      losses,
      isHalted: true,
      reason: `${losses} tries were lost, the last as ${why}`,
    };
  }
  if (outcome === 'exited' && exitCode === 0) return { ...run, state: 'passed', exitCode, reason: null };
  const why = outcome === 'timeout' ? 'it timed out' : `it exited with ${exitCode}`;
  const failed = { ...run, failures: run.failures + 1, exitCode, reason: why };
  return run.retries > 0 ? { ...failed, state: 'queued', retries: run.retries - 1 } : { ...failed, state: 'failed' };
}

/** Enough to reach back past a test runner's summary and npm's own complaints, to the assertion that failed. */
const TAIL_LINES = 50;
const TAIL_LINE_LENGTH = 200;

/** The end of a log or of an issuer's summary, marked so that it cannot pass for the server's own advice. */
export function quoteTail(text: string): string[] {
  const lines = text.trim() === '' ? [] : text.trimEnd().split('\n').slice(-TAIL_LINES);
  return lines.map((line) => `| ${Array.from(line).slice(0, TAIL_LINE_LENGTH).join('')}`);
}

export function mendAdvice(proposalId: number | undefined): string {
  const which = proposalId === undefined ? '' : ` -o proposal=${proposalId}`;
  return `Mend the change, and push again: git push origin HEAD:${PROPOSAL_REF}${which}`;
}

/** Why a change cannot land on a subject whose run failed or was halted. */
export function runFailed({ id, path, check, isHalted, reason }: Run, logTail: string, proposalId?: number): Refusal {
  const required = `The policy of ${path} requires the check ${check}`;
  const retry = `trunkline run retry ${id}`;
  if (isHalted) return refusal('CHECK_CANCELLED', `${required}, and run ${id} was given up: ${reason}.`, retry);
  return refusal(
    'CHECK_FAILED',
    `${required}, and run ${id} failed: ${reason}.`,
    ...quoteTail(logTail),
    `The whole log: trunkline run log ${id}`,
    mendAdvice(proposalId),
    `Or, if it failed by a fluke: ${retry}`,
  );
}

export function noSuchRun(id: number): Refusal {
  return refusal('NOT_FOUND', `There is no run ${id}, or it has expired.`, 'To list them: trunkline run list');
}
