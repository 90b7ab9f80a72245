import type { Api, Route } from '../core/api';
import { TrunklineError } from '../core/refusal';
import { REFUSALS } from '../core/refusal-codes';

type KeyedRoute = { [R in Route]: Api[R] extends { keyed: true } ? R : never }[Route];

/** The client loads no contracts, so it has a list of its own, which the compiler holds to them. */
export const KEYED: Record<KeyedRoute, true> = {
  'POST /commits': true,
  'POST /moves': true,
  'POST /operations/:id/backport': true,
  'POST /operations/:id/revert': true,
  'POST /proposals/:id/integrate': true,
  'POST /worktrees': true,
  'POST /worktrees/:id/archive': true,
  'POST /worktrees/:id/merge': true,
  'POST /worktrees/:id/update': true,
};

const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 30_000;

/** Browsers offer `randomUUID` only to pages from HTTPS. */
export function newKey(): string {
  return [...crypto.getRandomValues(new Uint32Array(4))].map((part) => part.toString(36)).join('-');
}

/** Whether the same request may succeed later. A status of 500 or more with no code comes from a proxy or a starting server. */
export function mayPass(error: unknown): boolean {
  if (!(error instanceof TrunklineError)) return false;
  // A newer server may send a code that this catalogue lacks.
  return error.code === 'UNREACHABLE' ? (error.status ?? 500) >= 500 : REFUSALS[error.code]?.retry === true;
}

/** Waits longer after each failure, by an uneven amount so that clients do not return together. It ends early on `signal`. */
export function pause(failures: number, atLeastMs: number, signal?: AbortSignal): Promise<void> {
  const backOffMs = FIRST_PAUSE_MS * 2 ** failures * (0.5 + Math.random() / 2);
  return new Promise((resolve) => {
    const end = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', end);
      resolve();
    };
    const timer = setTimeout(end, signal?.aborted ? 0 : Math.min(Math.max(backOffMs, atLeastMs), LONGEST_PAUSE_MS));
    signal?.addEventListener('abort', end);
  });
}
