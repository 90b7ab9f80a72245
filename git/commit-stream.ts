import type { StoredCommit } from '../core/commit';
import type { Oid } from '../core/oid';
import { parseCommit } from './commit';
import { MissingObjectError } from './object';
import { streamGit } from './storage/stream';
import type { ObjectStore } from './store';

/**
 * Reads a long list of commits, in order and a few hundred at a time. It has a git of its own, so that so many reads
 * neither hold up requests nor push their objects out of the cache.
 */
export async function* streamCommits({ gitDir, lanes }: ObjectStore, ids: Oid[]): AsyncGenerator<StoredCommit[]> {
  if (ids.length === 0) return;
  const endTurn = await lanes.reads.take();
  try {
    yield* streamGit(['cat-file', '--batch', '--buffer'], { gitDir }, ids, commitsIn);
  } finally {
    endTurn();
  }
}

/** It gives all that are whole in each chunk together, since awaiting each would cost more than parsing it. */
async function* commitsIn(output: AsyncIterable<Buffer>): AsyncGenerator<StoredCommit[]> {
  let held: Buffer = Buffer.alloc(0);
  for await (const chunk of output) {
    held = Buffer.concat([held, chunk]);
    const commits: StoredCommit[] = [];
    let start = 0;
    for (let gap = held.indexOf('\n'); gap >= 0; gap = held.indexOf('\n', start)) {
      const [id = '', type, size] = held.toString('latin1', start, gap).split(' ');
      if (type !== 'commit') throw new MissingObjectError(id, 'commit');
      const end = gap + 1 + Number(size);
      if (end >= held.length) break;
      commits.push({ id, ...parseCommit(held.subarray(gap + 1, end)) });
      start = end + 1;
    }
    held = held.subarray(start);
    yield commits;
  }
}
