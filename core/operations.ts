import type { RefusalCode } from './refusal-codes';

/** Why a request was turned down. The code is stable; the hint gives the next command, one for each line. */
export interface Refusal {
  code: RefusalCode;
  message: string;
  hint: string;
  /** The directories that its words tell of, for a refusal that can quote a policy or a log. */
  reveals?: string[];
}

/** Every kind of operation. A kind is also the name of its workflow. `paced` marks those that agents send in crowds. */
export const OPERATION_KINDS = {
  push: { paced: true },
  import: { paced: false },
  /** A push to a mounted repository. */
  attach: { paced: false },
  move: { paced: false },
  /** A push of branches or tags to a directory. */
  branch: { paced: false },
  publication: { paced: true },
  integration: { paced: true },
  /** Records which integration an idempotency key asked for. It is done as it is made, so it has no workflow. */
  integrationRequest: { paced: false },
  /** Lands the proposals of trains that have their results. Only the server asks for one. */
  batch: { paced: false },
  /** Removes a secret from all history. It too is done as it is made, so that no workflow's history holds the secret. */
  purge: { paced: false },
  createWorktree: { paced: false },
  updateWorktree: { paced: false },
  mergeWorktree: { paced: false },
  archiveWorktree: { paced: false },
};

export type OperationKind = keyof typeof OPERATION_KINDS;

/** Names one try at an operation. It is all that a workflow is told about the request. */
export interface Attempt {
  operationId: string;
  attempt: number;
}

export interface Done {
  state: 'done';
  landedCommit?: string;
  rootCommit?: string;
  /** Lines of advice for whoever asked. */
  notes?: string[];
  /** Whatever else this kind of operation answers with. */
  result?: Record<string, unknown>;
}

export interface Refused {
  state: 'failed' | 'cancelled';
  refusal: Refusal;
}

/** How an attempt ended. It is written once and never changes. */
export type Verdict = Done | Refused;

/** Timeouts and retries for a workflow's steps, from temporal.yaml. Times are in milliseconds. */
export interface StepOptions {
  local: { startToCloseTimeout: number; retry: RetryOptions };
  long: { startToCloseTimeout: number; heartbeatTimeout: number; retry: RetryOptions };
}

interface RetryOptions {
  initialInterval: number;
  maximumInterval: number;
}

/** Tells a waiting workflow to look again. It carries nothing, so a lost or repeated one does no harm. */
export const WAKE_SIGNAL = 'wake';

export const OPERATION_STATES = ['prepared', 'queued', 'running', 'blocked', 'done', 'failed', 'cancelled'] as const;
