// What .gitignore and .gitattributes say of a file.
import type { ByteString } from '../text';
import { ruleOf, type Rule } from './patterns';

export const IGNORE_FILE = '.gitignore';
export const ATTRIBUTES_FILE = '.gitattributes';

/** Git skips a longer line of attributes. No longer pattern of either file is read. */
const LONGEST_LINE_BYTES = 2047;

function linesOf(content: ByteString): ByteString[] {
  const lines = content.replace(/^\xef\xbb\xbf/, '').split(/\r?\n|\r$/);
  return lines.filter((line) => line.length <= LONGEST_LINE_BYTES);
}

/** A rule means true if it ignores a file, and false if it takes one back with `!`. */
export function parseIgnore(content: ByteString): Rule<boolean>[] {
  const lines = linesOf(content).map((line) => line.replace(/(\\[^])|(?<! ) +$|(?<=\\ ) +$/g, '$1'));
  return lines
    .filter((line) => line !== '' && !line.startsWith('#'))
    .map((line) => (line.startsWith('!') ? ruleOf(line.slice(1), false) : ruleOf(line, true)));
}

/** `text` is true, `-text` false, `text=auto` its value, and `!text` undefined. */
export type AttributeValue = ByteString | boolean | undefined;
/** The attributes of one line, the last first. */
export type Assignments = [name: string, value: AttributeValue][];
export type Macros = Map<string, Assignments>;

export interface AttributesFile {
  rules: Rule<Assignments>[];
  /** With git's own. Only those of the root's file count. */
  macros: Macros;
}

const ATTRIBUTES_LINE = /^[ \t\r]*(?:"((?:\\[^]|[^"\\])*)"|([^ \t\r#][^ \t\r]*))([^]*)$/;
const ASSIGNMENT = /^([-!]?)([\w.][\w.-]*)(?:=([^]*))?$/;
const ESCAPES: Record<string, string> = { a: '\x07', b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v' };
const MACRO = '[attr]';

export function parseAttributes(content: ByteString): AttributesFile {
  const file: AttributesFile = { rules: [], macros: new Map([['binary', assignmentsIn('-diff -merge -text') ?? []]]) };
  for (const line of linesOf(content)) {
    const [, quoted, plain, rest = ''] = ATTRIBUTES_LINE.exec(line) ?? [];
    const pattern = quoted === undefined ? plain : unquote(quoted);
    const assignments = assignmentsIn(rest);
    if (!pattern || !assignments || pattern.startsWith('!')) continue;
    if (pattern.startsWith(MACRO) && pattern !== MACRO) file.macros.set(pattern.slice(MACRO.length), assignments);
    else file.rules.push(ruleOf(pattern, assignments));
  }
  return file;
}

function unquote(text: ByteString): ByteString {
  return text.replace(/\\([0-3][0-7]{2}|[^])/g, (_, code: string) =>
    code.length > 1 ? String.fromCharCode(parseInt(code, 8)) : (ESCAPES[code] ?? code),
  );
}

/** Undefined if a name is not valid, for which git drops the whole line. */
function assignmentsIn(text: ByteString): Assignments | undefined {
  const assignments: Assignments = [];
  for (const word of text.split(/[ \t\r]+/).filter(Boolean)) {
    const [, sign, name, value] = ASSIGNMENT.exec(word) ?? [];
    if (name === undefined) return undefined;
    assignments.unshift([name, sign === '!' ? undefined : sign !== '-' && (value ?? true)]);
  }
  return assignments;
}

export type Attributes = Map<string, { value: AttributeValue; pattern: ByteString }>;

/** A file's attributes, each with the pattern that gave it. `matching` has the strongest rule first. */
export function attributesOf(
  matching: Rule<Assignments>[],
  macros: Macros,
  spend: (steps: number) => void,
): Attributes {
  const found: Attributes = new Map();
  for (const { pattern, meaning } of matching) {
    const pending = meaning.toReversed();
    for (let next = pending.pop(); next; next = pending.pop()) {
      const [name, value] = next;
      spend(STEPS_TO_ASSIGN);
      if (found.has(name)) continue;
      found.set(name, { value, pattern });
      if (value === true) pending.push(...(macros.get(name)?.toReversed() ?? []));
    }
  }
  return found;
}

const STEPS_TO_ASSIGN = 3;

/** Whether git turns CRLF into LF in such a file whatever it holds, and so finds one with CRLF always modified. */
export function isAlwaysText(attributes: Attributes): boolean {
  const [text, eol] = [attributes.get('text')?.value, attributes.get('eol')?.value];
  return text === true || text === 'input' || (text === undefined && (eol === 'lf' || eol === 'crlf'));
}
