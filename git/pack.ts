import { createHash } from 'node:crypto';
import { deflateSync } from 'node:zlib';
import type { GitObject, ObjectType } from './object';

const TYPE_NUMBERS: Record<ObjectType, number> = { commit: 1, tree: 2, blob: 3, tag: 4 };

/** For a commit or a short tree, setting up zlib's usual buffers would take longer than the work. */
const SMALL_BYTES = 512;
const FOR_SMALL = { level: 1, windowBits: 9, memLevel: 1, chunkSize: 1024 };

/** A pack with no deltas, so that objects made from users' input can go through the same checks as a push. */
export function encodePack(objects: Iterable<GitObject>): Buffer {
  const header = Buffer.from('PACK\0\0\0\x02\0\0\0\0');
  // Joined at once, since zlib's answer for a small object keeps a much larger buffer in memory.
  const entries = Array.from(objects, (object) =>
    Buffer.concat([
      entryHeader(object),
      deflateSync(object.body, object.body.length < SMALL_BYTES ? FOR_SMALL : { level: 1 }),
    ]),
  );
  header.writeUInt32BE(entries.length, 8);
  const content = Buffer.concat([header, ...entries]);
  return Buffer.concat([content, createHash('sha1').update(content).digest()]);
}

/** The type and four bits of the size, then seven bits to a byte. A high bit says that another byte follows. */
function entryHeader({ type, body }: GitObject): Buffer {
  const bytes = [(TYPE_NUMBERS[type] << 4) | (body.length & 0x0f)];
  for (let rest = body.length >>> 4; rest > 0; rest >>>= 7) bytes.push(rest & 0x7f);
  return Buffer.from(bytes.map((byte, index) => (index < bytes.length - 1 ? byte | 0x80 : byte)));
}
