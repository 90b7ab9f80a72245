import { setTimeout as sleep } from 'node:timers/promises';
import { Trunkline } from '../client';
import type { ProblemDocument } from '../core/api/contract';
import { RefusedError } from '../core/refusal';
import { messageOf } from '../runtime/files';
import type { Origin } from './lfs';

/** How long an answer may take, beyond any wait that was asked for. */
const PATIENCE_SECONDS = 30;
const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 2_000;

/** Runs `work` with a controller that also aborts when `outer` does. It leaves no listener on a long-lived signal. */
export async function within<T>(outer: AbortSignal, work: (inner: AbortController) => Promise<T>): Promise<T> {
  const inner = new AbortController();
  const abort = (): void => inner.abort();
  if (outer.aborted) abort();
  outer.addEventListener('abort', abort);
  try {
    return await work(inner);
  } finally {
    outer.removeEventListener('abort', abort);
  }
}

/** Whether the server would give the same answer again. */
function isFinal(error: unknown): boolean {
  if (!(error instanceof RefusedError)) return false;
  const { status } = error.document as ProblemDocument;
  return status < 500 && status !== 429;
}

/** The runner's way to the server. Every call that a runner makes is safe to repeat. */
export class Link {
  private isAway = false;

  constructor(
    private readonly origin: Origin,
    private readonly say: (line: string) => void,
  ) {}

  /** Repeats a call until the server answers it. It throws only a refusal, or when `signal` aborts. */
  async ask<T>(signal: AbortSignal, call: (api: Trunkline) => Promise<T>, waitSeconds = 0): Promise<T> {
    for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(2 * pauseMs, LONGEST_PAUSE_MS)) {
      try {
        const answer = await within(signal, (attempt) => this.once(attempt, call, waitSeconds));
        if (this.isAway) this.say('The server answers again.');
        this.isAway = false;
        return answer;
      } catch (error) {
        if (signal.aborted || isFinal(error)) throw error;
        if (!this.isAway) this.say(`${messageOf(error)}\nTrying again until the server answers.`);
        this.isAway = true;
      }
      await sleep(pauseMs, undefined, { signal });
    }
  }

  private async once<T>(
    attempt: AbortController,
    call: (api: Trunkline) => Promise<T>,
    waitSeconds: number,
  ): Promise<T> {
    const { signal } = attempt;
    const timer = setTimeout(() => attempt.abort(), (waitSeconds + PATIENCE_SECONDS) * 1000);
    try {
      return await call(
        new Trunkline({ ...this.origin, retries: 0, send: (url, request) => fetch(url, { ...request, signal }) }),
      );
    } finally {
      clearTimeout(timer);
    }
  }
}
