import { setImmediate as nextTurn } from 'node:timers/promises';

const SLICE_MS = 5;

/** When the work that holds the event loop first asked. Undefined once the loop has turned. */
let busySince: number | undefined;

/**
 * Lets other requests run if the caller has held the event loop for a few milliseconds, and otherwise costs almost
 * nothing. Await it in any loop whose length a client chooses: awaiting a cached value never lets the loop turn.
 */
export async function breathe(): Promise<void> {
  if (busySince === undefined) {
    setImmediate(() => (busySince = undefined));
  } else if (performance.now() - busySince < SLICE_MS) {
    return;
  } else {
    await nextTurn();
    setImmediate(() => (busySince = undefined));
  }
  busySince = performance.now();
}
