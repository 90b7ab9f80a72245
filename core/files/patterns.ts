// The patterns of .gitignore and .gitattributes, as gitignore(5) defines them. They are matched one name at a time on
// the way down a tree, so a tree that appears under many paths can be judged once. No pattern becomes a regular
// expression, where a few stars could take for ever.
import type { ByteString } from '../text';

/** `STAR`, one plain byte, or a table of the bytes that `?` or `[…]` takes. */
type Token = number | Uint8Array;
/** One name of a pattern, or `**` for any number of directories. */
type Step = Token[] | '**';

const STAR = -1;
const ANY_BYTE = new Uint8Array(256).fill(1);
const NO_BYTE = new Uint8Array(256);
const TOKEN = /\*+|\\[^]|\[[!^]?(?![!^](?<=\[.))(?:\]|(?!\]))(?:\[:[a-z]*:\]|\\[^]|[^\]\\])*\]|[^]/g;
const MEMBER = /\[:([a-z]*):\]|(\\?[^])(?:-(\\?[^]))?/g;
const CLASSES = new Map(
  Object.entries({
    ...{ alnum: /[0-9A-Za-z]/, alpha: /[A-Za-z]/, blank: /[ \t]/, cntrl: /[^ -~\x80-\xff]/, digit: /\d/ },
    ...{ graph: /[!-~]/, lower: /[a-z]/, print: /[ -~]/, punct: /[!-/:-@[-`{-~]/, space: /[ \t\n\r]/ },
    ...{ upper: /[A-Z]/, xdigit: /[0-9A-Fa-f]/ },
  }),
);

export class BudgetSpent extends Error {}

/** Bounds the work of matching, in steps of about one comparison of bytes. */
export class Budget {
  constructor(public left: number) {}

  spend(steps: number): void {
    if ((this.left -= steps) < 0) throw new BudgetSpent();
  }
}

export interface Rule<Meaning> {
  /** As it was written. */
  pattern: ByteString;
  steps: Step[];
  onlyDirectories: boolean;
  meaning: Meaning;
}

export function ruleOf<Meaning>(pattern: ByteString, meaning: Meaning): Rule<Meaning> {
  const onlyDirectories = pattern.endsWith('/');
  const names = (onlyDirectories ? pattern.slice(0, -1) : pattern).split('/');
  if (names.length === 1) names.unshift('**');
  else if (names[0] === '') names.shift();
  const steps = names.map((name): Step => (/^\*\*+$/.test(name) ? '**' : (name.match(TOKEN) ?? []).map(tokenOf)));
  // At the end, `**` is all that lies inside a directory, and not the directory.
  if (steps.at(-1) === '**') steps.push([STAR]);
  const withoutRepeats = steps.filter((step, index) => step !== '**' || steps[index - 1] !== '**');
  return { pattern, steps: withoutRepeats, onlyDirectories, meaning };
}

const byteOf = (text: ByteString): number => text.charCodeAt(text.length - 1);

function tokenOf(text: ByteString): Token {
  if (text.startsWith('*')) return STAR;
  if (text === '?') return ANY_BYTE;
  // To git, a pattern with an open bracket or a last backslash matches nothing.
  if (text === '[' || text === '\\') return NO_BYTE;
  if (!text.startsWith('[')) return byteOf(text);
  const isNegated = /^\[[!^]/.test(text);
  const table = new Uint8Array(256);
  for (const [, name, first = '', last = first] of text.slice(isNegated ? 2 : 1, -1).matchAll(MEMBER)) {
    if (name === undefined) {
      table.fill(1, byteOf(first), Math.max(byteOf(first), byteOf(last)) + 1);
      continue;
    }
    const members = CLASSES.get(name);
    if (!members) return NO_BYTE;
    for (let byte = 0; byte < 128; byte++) if (members.test(String.fromCharCode(byte))) table[byte] = 1;
  }
  return isNegated ? table.map((member) => 1 - member) : table;
}

function takes(token: Token | undefined, byte: number): boolean {
  return typeof token === 'object' ? token[byte] === 1 : token === byte;
}

/** On a mismatch only the last star takes one more byte, so the work is at most the product of the two lengths. */
function matchesName(tokens: Token[], name: ByteString, budget: Budget): boolean {
  budget.spend(1);
  if (tokens.at(-1) !== STAR && !takes(tokens.at(-1), byteOf(name))) return false;
  let [next, star, resume] = [0, -1, 0];
  for (let at = 0; at < name.length; budget.spend(1)) {
    if (tokens[next] === STAR) {
      star = next++;
      resume = at;
    } else if (takes(tokens[next], name.charCodeAt(at))) {
      next++;
      at++;
    } else if (star < 0) {
      return false;
    } else {
      next = star + 1;
      at = ++resume;
    }
  }
  return next + Number(tokens[next] === STAR) === tokens.length;
}

/** A rule, and the places in its steps that the path so far can have reached. */
interface Progress<Meaning> {
  rule: Rule<Meaning>;
  reached: number[];
  /** Tells it from every other rule in force. */
  source: string;
}

/** The rules that can still match something in one directory, the weakest first. */
export class Rules<Meaning> {
  constructor(
    private readonly budget: Budget,
    private readonly live: Progress<Meaning>[] = [],
  ) {}

  get isEmpty(): boolean {
    return this.live.length === 0;
  }

  /** Rules with the same key give the same answers, here and below. */
  get key(): string {
    return this.live.map(({ source, reached }) => `${source}:${reached.join()}`).join(' ');
  }

  /** Adds the rules of this directory's own file, which beat those from above. */
  plus(fileId: string, rules: Rule<Meaning>[]): Rules<Meaning> {
    const added = rules.map((rule, line) => ({ rule, reached: reach(rule, [0]), source: `${fileId}:${line}` }));
    return added.length === 0 ? this : new Rules(this.budget, [...this.live, ...added]);
  }

  /** The rules inside a subdirectory. */
  enter(name: ByteString): Rules<Meaning> {
    this.budget.spend(STEPS_TO_COPY * this.live.length);
    const inside = this.live.map(({ rule, reached, source }) => {
      const places = reached.flatMap((place) => {
        const step = rule.steps[place] ?? [];
        if (step === '**') return [place];
        return place + 1 < rule.steps.length && matchesName(step, name, this.budget) ? [place + 1] : [];
      });
      return { rule, reached: reach(rule, places), source };
    });
    return new Rules(
      this.budget,
      inside.filter(({ reached }) => reached.length > 0),
    );
  }

  /** The rules that match an entry of this directory, the strongest first. */
  matching(name: ByteString, isDirectory: boolean): Rule<Meaning>[] {
    this.budget.spend(this.live.length);
    const found = this.live.filter(
      ({ rule: { steps, onlyDirectories }, reached }) =>
        reached.at(-1) === steps.length - 1 &&
        (isDirectory || !onlyDirectories) &&
        matchesName(steps.at(-1) as Token[], name, this.budget),
    );
    return found.map(({ rule }) => rule).reverse();
  }
}

const STEPS_TO_COPY = 50;

/** `**` may stand for no directory at all, so the step after it is reached too. */
function reach({ steps }: Rule<unknown>, places: number[]): number[] {
  const all = places.flatMap((place) => (steps[place] === '**' ? [place, place + 1] : [place]));
  return [...new Set(all)].sort((one, other) => one - other);
}
