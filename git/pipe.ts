import type { Writable } from 'node:stream';
import { GitError, startGit } from './process';
import { Spool } from './spool';
import type { ObjectStore } from './store';

/** Streams from a git of its own, since so much output would hold up the shared one. It leaves `output` open. */
export function pipeGit(store: ObjectStore, args: string[], output: Writable): Promise<void> {
  return Spool.serve(store, store.lanes.reads, output, async (spool) => {
    const git = startGit(args, { gitDir: store.gitDir });
    git.child.stdin.end();
    const result = await spool.takeFrom(git);
    if (result.exitCode !== 0) throw new GitError(args[0] ?? '', result);
  });
}
