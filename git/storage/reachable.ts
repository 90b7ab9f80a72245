import { createHash } from 'node:crypto';
import type { Oid } from '../../core/oid';
import { ByteReader, TruncatedError } from '../byte-reader';
import { parseCommit } from '../commit';
import { targetOfTag, type GitObject } from '../object';
import { GitError } from '../process';
import type { ObjectStore } from '../store';
import { entriesOf, kindOf } from '../tree';
import { DamageError } from './pack-index';
import { gitLines, streamGit, type Lines } from './stream';

const HASHED_AT_ONCE_BYTES = 256 * 1024;

/** Every object that the tips reach, each read and hashed. It throws a `DamageError` if one is missing or wrong. */
export async function* soundObjects({ gitDir }: ObjectStore, tips: Lines, signal: AbortSignal): AsyncGenerator<Oid> {
  // The commit-graph would vouch for commits that are not there.
  const options = { gitDir, signal, config: { 'core.commitGraph': 'false' } };
  const reachable = gitLines(['rev-list', '--objects', '--no-object-names', '--stdin'], options, tips);
  try {
    yield* streamGit(['cat-file', '--batch', '--buffer'], options, reachable, hashed);
  } catch (error) {
    throw error instanceof GitError && error.result.exitCode > 0 ? new DamageError(error.result.stderr.trim()) : error;
  }
}

async function* hashed(output: AsyncIterable<Buffer>): AsyncGenerator<Oid> {
  const reader = new ByteReader(output);
  try {
    for (;;) {
      const [id = '', type, size] = (await reader.readLine()).split(' ');
      if (size === undefined) throw new DamageError(`object ${id} cannot be read`);
      const hash = createHash('sha1').update(`${type} ${size}\0`);
      for (let left = Number(size); left > 0; left -= HASHED_AT_ONCE_BYTES) {
        hash.update(await reader.read(Math.min(left, HASHED_AT_ONCE_BYTES)));
      }
      await reader.read(1);
      if (hash.digest('hex') !== id) throw new DamageError(`${type} ${id} does not match its hash`);
      yield id;
    }
  } catch (error) {
    // At the end of the output, git's exit code tells whether it was whole.
    if (!(error instanceof TruncatedError)) throw error;
  }
}

/** The objects that this one names. A submodule's commit belongs to another repository. */
export function linksOf({ type, body }: GitObject): Oid[] {
  if (type === 'tree') {
    const entries = entriesOf(body.toString('latin1'));
    return entries.filter((entry) => kindOf(entry) !== 'submodule').map(({ id }) => id);
  }
  if (type === 'tag') return [targetOfTag(body)];
  if (type === 'blob') return [];
  const { tree, parents } = parseCommit(body);
  return [tree, ...parents];
}

/** What these objects take on disk. One that is too damaged to measure counts as nothing. */
export async function bytesOnDisk({ gitDir }: ObjectStore, ids: Lines): Promise<number> {
  let total = 0;
  for await (const line of gitLines(['cat-file', '--batch-check=%(objectsize:disk)', '--buffer'], { gitDir }, ids)) {
    total += Number(line) || 0;
  }
  return total;
}
