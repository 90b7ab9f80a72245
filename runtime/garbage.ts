import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

/** Left to itself, V8 lets dead buffers pile up to several times the size of one as large as this. */
export const LARGE_BYTES = 8 * 1024 * 1024;

let collect: (() => void) | undefined;

/** It pauses the process for some tens of milliseconds, so it is only for work on large buffers. */
export function collectGarbage(): void {
  setFlagsFromString('--expose-gc');
  collect ??= runInNewContext('gc') as () => void;
  collect();
}
