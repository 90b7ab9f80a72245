import { chmodSync, mkdtempSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { constants, tmpdir } from 'node:os';
import { join } from 'node:path';

type Undo = () => unknown;

const undos: Undo[] = [];
let ending: Promise<never> | undefined;

/** Registers something to undo when the enclosing `scoped` ends, or else the program. The last comes first. */
export function onCleanUp(undo: Undo): void {
  undos.push(undo);
}

async function cleanUpTo(depth: number): Promise<void> {
  while (undos.length > depth) {
    try {
      await undos.pop()?.();
    } catch (error) {
      console.error('Could not clean up:', error);
    }
  }
}

/** Undoes whatever `work` registered, however it ends. Scopes nest, but must not run side by side. */
export async function scoped<T>(work: () => Promise<T>): Promise<T> {
  const depth = undos.length;
  try {
    return await work();
  } finally {
    await (ending ?? cleanUpTo(depth));
  }
}

/** A throwaway directory. Others may pass through, since PostgreSQL may have to run as another account. */
export function scratch(name: string): string {
  const directory = mkdtempSync(join(tmpdir(), `trunkline-${name}-`));
  chmodSync(directory, 0o711);
  onCleanUp(() => rm(directory, { recursive: true, force: true, maxRetries: 5 }));
  return directory;
}

/** Runs a whole program, which gives its exit code, and cleans up after its end, a fault or Ctrl-C. */
export function runProgram(main: () => Promise<number>): void {
  const end = (code: number): void => void (ending ??= cleanUpTo(0).then(() => process.exit(code)));
  const fail = (error: unknown): void => {
    // Work that a clean-up interrupts fails in ways that say nothing.
    if (!ending) console.error(error);
    end(1);
  };
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
    process.on(signal, () => end(128 + constants.signals[signal]));
  }
  process.on('uncaughtException', fail);
  main().then(end, fail);
}

/** Keeps a loop from starting anything more once the program is ending. */
export function throwIfEnding(): void {
  if (ending) throw new Error('the program is ending');
}
