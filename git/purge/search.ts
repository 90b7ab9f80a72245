import type { Oid } from '../../core/oid';
import type { Leak } from '../../core/purge';
import { ByteReader, TruncatedError } from '../byte-reader';
import type { ObjectType } from '../object';
import type { GitOptions } from '../process';
import { DamageError } from '../storage/pack-index';
import { gitLines, streamGit, type Lines } from '../storage/stream';

const PIECE_BYTES = 256 * 1024;

export interface Searched {
  id: Oid;
  holdsLeak: boolean;
  /** Its first piece, which for most objects is all of it. */
  start: Buffer;
  size: number;
}

export async function sortByType(options: GitOptions, ids: Lines): Promise<Record<ObjectType, Oid[]>> {
  const sorted: Record<ObjectType, Oid[]> = { blob: [], tree: [], commit: [], tag: [] };
  for await (const line of gitLines(
    ['cat-file', '--batch-check=%(objectname) %(objecttype)', '--buffer'],
    options,
    ids,
  )) {
    const [id = '', type = ''] = line.split(' ');
    if (!(type in sorted)) throw new DamageError(`object ${id} cannot be read`);
    sorted[type as ObjectType].push(id);
  }
  return sorted;
}

/** Reads each object a piece at a time, so that one of any size takes little memory. The text never reaches git. */
export function searchObjects(options: GitOptions, ids: Oid[], leak: Leak): AsyncGenerator<Searched> {
  return streamGit(['cat-file', '--batch', '--buffer'], options, ids, async function* (output) {
    const reader = new ByteReader(output);
    try {
      for (let left = ids.length; left > 0; left--) yield await searchNext(reader, leak);
    } catch (error) {
      // Git has failed, and `streamGit` says why.
      if (!(error instanceof TruncatedError)) throw error;
    }
  });
}

async function searchNext(reader: ByteReader, leak: Leak): Promise<Searched> {
  const [id = '', , digits] = (await reader.readLine()).split(' ');
  if (digits === undefined) throw new DamageError(`object ${id} cannot be read`);
  const size = Number(digits);
  const start = await reader.read(Math.min(size, PIECE_BYTES));
  let holdsLeak = leak.isIn(start);
  for (let left = size - start.length, last = start; left > 0; left -= last.length) {
    const tail = last.subarray(last.length - Math.min(last.length, leak.span));
    last = await reader.read(Math.min(left, PIECE_BYTES));
    holdsLeak ||= leak.isIn(Buffer.concat([tail, last]));
  }
  await reader.read(1);
  return { id, holdsLeak, start, size };
}
