import type { Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { GitError, startGit } from './process';
import type { ObjectStore } from './store';

/** Streams from a git of its own, since a slow reader would hold up the shared one. It leaves `output` open. */
export function pipeGit(store: ObjectStore, args: string[], output: Writable): Promise<void> {
  return store.slots(async () => {
    const { child, exited } = startGit(args, { gitDir: store.gitDir });
    child.stdin.end();
    // If the reader goes, this closes the pipe, and that ends git.
    await pipeline(child.stdout, output, { end: false }).finally(() => child.stdout.destroy());
    const result = await exited;
    if (result.exitCode !== 0) throw new GitError(args[0] ?? '', result);
  });
}
