import { isBelow, namesOf } from './paths';
import { overLimit, refusal, type Refusal } from './refusal';
import { mayNotRead, type Reader } from './scopes';
import { fromBytes, printable, toBytes, type ByteString } from './text';

/** A path from Git, as JSON shows it. */
export interface ShownPath {
  path: string;
  /** The exact bytes, percent-encoded. Only a path that is not UTF-8 has it. */
  encodedPath?: string;
}

export function showPath(bytes: ByteString): ShownPath {
  const path = fromBytes(bytes);
  if (toBytes(path) === bytes) return { path };
  const escape = (byte: string): string => `%${Buffer.from(byte, 'latin1').toString('hex').toUpperCase()}`;
  return { path, encodedPath: bytes.replace(/[^\w./~-]/g, escape) };
}

/** Percent-decodes to bytes, where the usual decoders would lose those that are not UTF-8. */
export function decodeBytes(text: string): ByteString {
  return text.replace(/%([0-9a-f]{2})/gi, (_, hex: string) => String.fromCharCode(parseInt(hex, 16)));
}

/** The names in a path that is only looked up, and so may be any that a tree can hold. */
export function namesToRead(path: ByteString): ByteString[] | Refusal {
  const names = path.split('/').filter(Boolean);
  if (!names.some((name) => name === '.' || name === '..' || name.includes('\0'))) return names;
  return refusal(
    'INVALID_PATH',
    'A path cannot hold ".", ".." or a NUL.',
    'Give it in full, as in /app/web/index.html.',
  );
}

/** Empty for the root. */
export function joinNames(names: ByteString[]): ByteString {
  return names.map((name) => `/${name}`).join('');
}

export function isAtOrBelow(directory: ByteString[], names: ByteString[]): boolean {
  return directory.every((name, depth) => names[depth] === name);
}

/** The highest paths at or below these names that the token reads: the names themselves, if it reads them. */
export function readableFrom({ readPaths }: Reader, names: ByteString[]): ByteString[][] {
  const tops = readPaths.filter((path) => !readPaths.some((other) => isBelow(other, path)));
  const scopes = [...new Set(tops)].map((path) => namesOf(path));
  if (scopes.some((scope) => isAtOrBelow(scope, names))) return [names];
  return scopes.filter((scope) => isAtOrBelow(names, scope));
}

/** Compares bytes, since a name that is not UTF-8 may decode to the name of a read path. */
export function denyNames(reader: Reader, names: ByteString[]): Refusal | undefined {
  const isRead = reader.readPaths.some((path) => isAtOrBelow(namesOf(path), names));
  return isRead ? undefined : mayNotRead(reader, printable(joinNames(names)) || '/');
}

/** Counted from 1, with both ends in it. */
export interface LineRange {
  first: number;
  last: number;
}

export function tookTooLong(what: string, readSeconds: number, hint: string): Refusal {
  return overLimit(
    'READ_TOO_COSTLY',
    `${what} took too many seconds, and was stopped`,
    'readSeconds',
    readSeconds,
    hint,
  );
}
