import { stripVTControlCharacters } from 'node:util';

/** Bytes held one to a character (Latin-1). Git's names and messages need not be UTF-8, and this loses none of them. */
export type ByteString = string;

export function toBytes(text: string): ByteString {
  return Buffer.from(text, 'utf8').toString('latin1');
}

export function fromBytes(bytes: ByteString): string {
  return Buffer.from(bytes, 'latin1').toString('utf8');
}

/** Makes users' text safe for a terminal, a trailer or a database: one line, with no control characters. */
export function oneLine(text: string): string {
  return text.replace(/[\p{Cc}\u2028\u2029]+/gu, ' ').trim();
}

/** What a program printed, with no escape sequence, and no control character but tabs and line ends. */
export function plainText(text: string): string {
  return stripVTControlCharacters(text)
    .replace(/\r+\n?/g, '\n')
    .replace(/[^\P{Cc}\t\n]|\p{Cs}/gu, '');
}

/** A name from Git as a message shows it. */
export function printable(bytes: ByteString): string {
  return oneLine(fromBytes(bytes));
}

/** Quotes a word for a command that the reader will paste into a shell. */
export function shellWord(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}

/** `1 pack`, `2 packs`. */
export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** A length of time in its largest whole unit, such as `3d` or `45s`. */
export function briefDuration(seconds: number): string {
  const units: [string, number][] = [
    ['d', 86_400],
    ['h', 3600],
    ['m', 60],
  ];
  const [unit, size] = units.find(([, length]) => seconds >= length) ?? ['s', 1];
  return `${Math.floor(seconds / size)}${unit}`;
}
