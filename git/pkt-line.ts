import { refusalLines, type Refusal } from '../core/refusal';
import { toBytes, type ByteString } from '../core/text';
import type { ByteReader } from './byte-reader';

/** The client did not speak Git's protocol. */
export class ProtocolError extends Error {}

export const FLUSH = '0000';
const LONGEST_PACKET = 65_520;
const HEADER = 4;

export function packet(payload: ByteString): ByteString {
  return (payload.length + HEADER).toString(16).padStart(HEADER, '0') + payload;
}

/** Each line in a packet of its own, then a flush. */
export function section(lines: ByteString[]): ByteString {
  return lines.map((line) => packet(`${line}\n`)).join('') + FLUSH;
}

/** Ends an answer to a fetch. Git shows this to its user, whereas it drops the body of an HTTP error. */
export function errorPacket(reason: Refusal): ByteString {
  return packet(`ERR ${toBytes(refusalLines(reason).join('\n'))}`);
}

/** Wraps bytes for a side band: 1 carries data, 2 messages for the user, and 3 a fatal error. */
export function sideband(band: 1 | 2 | 3, bytes: ByteString): ByteString {
  const room = LONGEST_PACKET - HEADER - 1;
  const pieces = Array.from({ length: Math.ceil(bytes.length / room) || 1 }, (_, index) => index * room);
  return pieces.map((start) => packet(String.fromCharCode(band) + bytes.slice(start, start + room))).join('');
}

/** The lines up to the next flush, without their newlines. Protocol v2's delimiters are skipped. */
export async function readSection(reader: ByteReader, maxBytes: number): Promise<ByteString[]> {
  const read = async (length: number): Promise<ByteString> => {
    const bytes = await reader.readUpTo(length);
    if (bytes.length < length) throw new ProtocolError('the request ended early');
    return bytes.toString('latin1');
  };
  const lines: ByteString[] = [];
  for (let total = 0; total <= maxBytes;) {
    const header = await read(HEADER);
    if (header === FLUSH) return lines;
    const length = header === '0001' ? HEADER : parseInt(header, 16);
    if (!/^[0-9a-f]{4}$/i.test(header) || length < HEADER || length > LONGEST_PACKET) {
      throw new ProtocolError('a packet has a bad length');
    }
    if (length > HEADER) lines.push((await read(length - HEADER)).replace(/\n$/, ''));
    total += length;
  }
  throw new ProtocolError(`the request is longer than ${maxBytes} bytes (limits.bodyBytes)`);
}
