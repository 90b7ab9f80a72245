import { condition, defineSignal, setHandler } from '@temporalio/workflow';
import { WAKE_SIGNAL } from '../core/contracts/operations';

/** Sleeps until the workflow is signalled or the time is up. A signal that came since the last sleep counts. */
export type Sleep = (timeoutMs: number) => Promise<void>;

/** Call it once in a workflow. */
export function wakeableSleep(): Sleep {
  let woken = false;
  setHandler(defineSignal(WAKE_SIGNAL), () => void (woken = true));
  return async (timeoutMs) => {
    if (!woken) await condition(() => woken, timeoutMs);
    woken = false;
  };
}
