import { setTimeout as sleep } from 'node:timers/promises';

/** Runs `work` after each pause until the signal fires, and resolves once the last run has ended. */
export async function repeat(
  pauseMs: number,
  signal: AbortSignal,
  work: () => Promise<void>,
  onError: (error: unknown) => void,
): Promise<void> {
  while (await sleep(pauseMs, true, { signal }).catch(() => false)) await work().catch(onError);
}
