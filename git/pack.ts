import { createHash } from 'node:crypto';
import { deflateSync } from 'node:zlib';
import type { GitObject, ObjectType } from './object';

const TYPE_NUMBERS: Record<ObjectType, number> = { commit: 1, tree: 2, blob: 3, tag: 4 };

/** A commit or a short tree hardly shrinks, and setting up zlib for it would take longer than all its other work. */
const SMALL_BYTES = 512;
const ADLER_MODULUS = 65_521;

/** A pack with no deltas, so that objects made from users' input can go through the same checks as a push. */
export function encodePack(objects: Iterable<GitObject>): Buffer {
  const header = Buffer.from('PACK\0\0\0\x02\0\0\0\0');
  // Joined at once, since zlib's answer keeps a larger buffer in memory.
  const entries = Array.from(objects, (object) =>
    Buffer.concat([
      entryHeader(object),
      object.body.length < SMALL_BYTES ? stored(object.body) : deflateSync(object.body, { level: 1 }),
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

/** A zlib stream of one block that is not compressed (RFC 1950 and 1951). */
function stored(body: Buffer): Buffer {
  let [sum, sumOfSums] = [1, 0];
  for (let at = 0; at < body.length; at++) sumOfSums += sum += body[at] as number;
  const stream = Buffer.allocUnsafe(body.length + 11);
  stream.set([0x78, 0x01, 0x01]);
  stream.writeUInt16LE(body.length, 3);
  stream.writeUInt16LE(0xffff - body.length, 5);
  stream.set(body, 7);
  stream.writeUInt16BE(sumOfSums % ADLER_MODULUS, body.length + 7);
  stream.writeUInt16BE(sum % ADLER_MODULUS, body.length + 9);
  return stream;
}
