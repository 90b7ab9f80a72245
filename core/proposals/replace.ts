import { toBytes, type ByteString } from '../text';

export interface Replacement {
  old: string;
  new: string;
}

/** Counting stops here, since any number above one is as wrong. */
export const MOST_COUNTED = 1000;
const MOST_LINES = 5;

/**
 * Replaces the one place where `old` occurs, and keeps every other byte. Otherwise it gives how often that occurs.
 * Unless the replacement holds a CR, its line breaks stand for the file's own, LF or CRLF.
 */
export function replaceOnce(text: ByteString, replacement: Replacement): ByteString | number {
  const [old, fresh] = [toBytes(replacement.old), toBytes(replacement.new)];
  const isExact = `${old}${fresh}`.includes('\r') || !text.includes('\r\n');
  const searched = isExact ? text : text.replaceAll('\r\n', '\n');
  const start = searched.indexOf(old);
  let count = 0;
  for (let at = start; at >= 0 && count < MOST_COUNTED; at = searched.indexOf(old, at + 1)) count++;
  if (count !== 1) return count;
  if (isExact) return text.slice(0, start) + fresh + text.slice(start + old.length);

  // What both texts begin or end with is left alone, so a file with mixed line ends keeps them there.
  const shorter = Math.min(old.length, fresh.length);
  let [head, tail] = [0, 0];
  while (head < shorter && old[head] === fresh[head]) head++;
  while (head + tail < shorter && old.at(-1 - tail) === fresh.at(-1 - tail)) tail++;
  const [from, to] = [withCarriageReturns(text, start + head), withCarriageReturns(text, start + old.length - tail)];
  const next = text.indexOf('\n', from);
  const lineEnd = text[(next < 0 ? text.lastIndexOf('\n') : next) - 1] === '\r' ? '\r\n' : '\n';
  return text.slice(0, from) + fresh.slice(head, fresh.length - tail).replaceAll('\n', lineEnd) + text.slice(to);
}

/** Where an offset that counts each CRLF as one byte lies in the text. */
function withCarriageReturns(text: ByteString, offset: number): number {
  for (let at = text.indexOf('\r\n'); at >= 0 && at < offset; at = text.indexOf('\r\n', at + 2)) offset++;
  return offset;
}

/** The first few lines on which `old` starts, if spaces and tabs are ignored. */
export function linesLike(text: ByteString, old: string): number[] {
  const squeeze = (bytes: ByteString): ByteString => bytes.replace(/[ \t\r]+/g, '');
  const [searched, wanted] = [squeeze(text), squeeze(toBytes(old))];
  const found: number[] = [];
  let [line, counted] = [1, 0];
  for (let at = wanted ? searched.indexOf(wanted) : -1; at >= 0 && found.length < MOST_LINES;) {
    for (; counted < at; counted++) if (searched[counted] === '\n') line++;
    found.push(line);
    const end = searched.indexOf('\n', at);
    at = end < 0 ? -1 : searched.indexOf(wanted, end + 1);
  }
  return found;
}
