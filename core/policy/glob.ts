import { toBytes } from '../text';
import type { Point } from './automaton';

const CLASS = /\[[!^]?[^\]/]+\]/g;
const NEGATED = /^\[[!^].+\]$/s;
/** As in a shell, a ] that comes first is a member. */
const CLASS_WITH_BRACKET = /\[[!^]\][^\]/]*\]/;
const ALL_BELOW = /(\/\*\*)+$/;
const CHOICE = /\{[^{},]*,[^{}]*\}/g;
const TOKEN = new RegExp(String.raw`${CLASS_WITH_BRACKET.source}|${CLASS.source}|\*\*\/?|.`, 'gs');

/** Why a glob would not match what its writer meant. A rule that silently matches nothing is an open gate. */
export function globProblem(glob: string): string | undefined {
  if (glob.startsWith('!')) return 'cannot be negated';
  if (glob.startsWith('/')) return "is relative to the policy's directory, so it has no leading slash";
  if (glob.endsWith('/')) return 'cannot end in a slash: write dir/**';
  if (glob !== glob.trim()) return 'begins or ends with white space';
  if (glob.includes('\\')) return 'cannot hold a backslash: write / between names, and [*] for a plain *';
  if (glob.split('/').some((name) => ['', '.', '..'].includes(name))) return 'has an empty name, . or ..';
  if (glob.match(CLASS)?.some((text) => /[^ -~]|\[:/.test(text))) return 'takes only ASCII characters inside [ ]';
  const rest = glob.replace(CLASS, '?');
  if (rest.match(CHOICE)?.some((text) => /\*\*|\.\./.test(text))) return 'cannot hold ** or .. inside { }';
  if (/[[{}]/.test(rest.replace(CHOICE, '?'))) return 'has a [ or { that is not like [a-z] or {key,pem}';
  if (/[^/]\*\*|\*\*[^/]/.test(rest)) return 'takes ** only as a whole name, as in **/*.key';
  const ranges = glob.match(CLASS)?.flatMap((text) => membersOf(text).filter((member) => member.length === 3));
  return ranges?.some((range) => range.charAt(0) > range.charAt(2)) ? 'has a range that runs backwards' : undefined;
}

/** A name that begins with `*` stands for at least one byte, so such a glob never matches the empty path. */
export function needsName(glob: string): boolean {
  return /(^|\/)\*(?!\*)/.test(glob);
}

const anyByte = (): boolean => true;
const inName = (byte: string): boolean => byte !== '/';
const fork = (...next: Point[]): Point => ({ next });
const one = (takes: Point['takes'], next: Point): Point => ({ takes, next: [next] });
const literal = (text: string, next: Point): Point =>
  [...text].reduceRight((rest, wanted) => one((byte) => byte === wanted, rest), next);

function many(takes: Point['takes'], next: Point): Point {
  const loop = fork(next);
  loop.next.push(one(takes, loop));
  return loop;
}

/**
 * Only `*`, `**`, `?`, `[…]` and `{…}` are special. They match dotfiles, newlines and bytes that are not UTF-8.
 * `covering` is for rules that restrict: dir and dir/** then both cover all that lies in it, and a file in its place.
 */
export function compileGlob(glob: string, ends: number, { covering }: { covering: boolean }): Point {
  const end: Point = { ends, next: [] };
  const tokens = toBytes(covering ? glob.replace(ALL_BELOW, '') : glob).match(TOKEN) ?? [];
  let next = covering ? fork(end, literal('/', many(anyByte, end))) : end;
  let choice: { after: Point; spellings: Point[] } | undefined;
  // It is built from its end, so a choice opens at its closing brace.
  for (const token of tokens.reverse()) {
    if (token === '}') {
      choice = { after: next, spellings: [] };
    } else if (choice && token === ',') {
      choice.spellings.push(next);
      next = choice.after;
    } else if (choice && token === '{') {
      next = fork(next, ...choice.spellings);
      choice = undefined;
    } else {
      next = compileToken(token, next);
    }
  }
  return next;
}

function compileToken(token: string, next: Point): Point {
  if (token === '**/') return fork(next, many(anyByte, literal('/', next)));
  if (token === '**') return many(anyByte, next);
  if (token === '*') return many(inName, next);
  if (token === '?') return one(inName, next);
  if (token.length === 1) return literal(token, next);
  const members = membersOf(token);
  const isMember = (byte: string): boolean =>
    members.some((member) => member.charAt(0) <= byte && byte <= member.slice(-1));
  const negated = NEGATED.test(token);
  const set = one((byte) => (negated ? inName(byte) && !isMember(byte) : isMember(byte)), next);
  // Directories such as app/[id] are common, so a set of plain characters also matches its own spelling.
  return negated || /[-*+?.^${}(|)[]/.test(token.slice(1)) ? set : fork(set, literal(token, next));
}

/** The characters and ranges of a `[…]`. */
function membersOf(set: string): string[] {
  return set.slice(NEGATED.test(set) ? 2 : 1, -1).match(/.-.|./gs) ?? [];
}
