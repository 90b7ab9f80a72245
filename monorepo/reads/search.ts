import type { Answer, Item, Shape } from '../../core/api';
import { LONGEST_LINE_BYTES } from '../../core/api/reads';
import { joinNames, showPath, tookTooLong } from '../../core/reads';
import { invalidRequest, isRefusal, refusal, type Refusal } from '../../core/refusal';
import { fromBytes, oneLine, type ByteString } from '../../core/text';
import { GrepParser, type GrepLine } from '../../git/grep';
import { GitError } from '../../git/process';
import { scanGit } from '../../git/scan';
import { kindOf } from '../../git/tree';
import type { Reading } from '../scopes/sight';
import { findEntry } from './revision';

type Search = Shape<'GET /search', 'query', 'output'>;
type Match = Item<'GET /search'>;

const NOTHING_FOUND = 1;
const MOST_GLOBS = 100;
/** A page ends early once its matches hold this much. */
const LONGEST_PAGE_BYTES = 2 * 1024 * 1024;
const NARROW_IT = 'Search a narrower path or glob, or use a simpler pattern.';

/** Gathers one page of matches, each with the lines around it. */
class MatchPage {
  readonly items: Match[] = [];
  hasMore = false;
  private bytes = 0;
  private before: GrepLine[] = [];
  /** The matches that the next line may be context for. */
  private waiting: Match[] = [];

  constructor(
    private readonly prefix: ByteString,
    private readonly search: Search,
    private toSkip: number,
  ) {}

  /** False once the page is complete. */
  add(found: GrepLine): boolean {
    const { context, limit } = this.search;
    const last = this.before.at(-1);
    if (last?.path !== found.path || last.line + 1 !== found.line) [this.before, this.waiting] = [[], []];
    for (const match of this.waiting) {
      match.after?.push(fromBytes(found.text));
      this.bytes += found.text.length;
    }
    if (found.isMatch && this.toSkip-- <= 0) {
      this.hasMore ||= this.items.length === limit || this.bytes > LONGEST_PAGE_BYTES;
      if (!this.hasMore) this.keep(found);
    }
    this.before = context > 0 ? [...this.before, found].slice(-context) : [];
    this.waiting = this.waiting.filter(({ after }) => after && after.length < context);
    return !this.hasMore || this.waiting.length > 0;
  }

  private keep({ path, line, text, truncated }: GrepLine): void {
    const match: Match = {
      ...showPath(path === '' ? this.prefix : `${this.prefix}/${path}`),
      line,
      text: fromBytes(text),
      ...(truncated && { truncated }),
      ...(this.search.context > 0 && { before: this.before.map((one) => fromBytes(one.text)), after: [] }),
    };
    this.bytes += JSON.stringify(match).length;
    this.items.push(match);
    this.waiting.push(match);
  }
}

/** Git knows no braces, so `*.{c,h}` becomes two patterns. As in .gitignore, one with no slash matches at any depth. */
function pathspecsOf(globs: string[], directory: string): string[] | Refusal {
  const [pending, pathspecs] = [[...globs], [] as string[]];
  for (let glob = pending.pop(); glob !== undefined; glob = pending.pop()) {
    if (pending.length + pathspecs.length >= MOST_GLOBS) return invalidRequest(`glob: takes up to ${MOST_GLOBS}.`);
    const [, head, choices, tail] = /^(.*)\{([^{}]*)\}(.*)$/.exec(glob) ?? [];
    if (choices !== undefined) {
      pending.push(...choices.split(',').map((choice) => `${head}${choice}${tail}`));
      continue;
    }
    const given = glob.replace(/^!/, '').replace(/\/+$/, '');
    // It may also be written from the root, as paths are.
    const pattern = given.startsWith(`${directory}/`) ? given.slice(directory.length) : given;
    if (pattern.split('/').includes('..')) return invalidRequest('glob: cannot hold "..".');
    const whole = pattern.includes('/') ? pattern.replace(/^\/+/, '') : `**/${pattern}`;
    const magic = glob.startsWith('!') ? ':(glob,exclude)' : ':(glob)';
    pathspecs.push(`${magic}${whole}`, `${magic}${whole}/**`);
  }
  return pathspecs;
}

/** Git dies alike of a pattern that is wrong and of one that backtracks without end, and only its words tell which. */
function blamePattern(error: unknown): Refusal {
  const said = error instanceof GitError ? error.result.stderr : '';
  const [, costly] = /pcre2_\w*match failed.*: (.*)/.exec(said) ?? [];
  if (costly) return refusal('READ_TOO_COSTLY', `The pattern is too costly: ${costly}.`, 'Avoid nested repeats.');
  const [, wrong] = /^fatal: (?:-e option, '.*': |(?=cannot use Perl))(.*)/m.exec(said) ?? [];
  if (!wrong) throw error;
  return invalidRequest(`q: ${oneLine(wrong)}.`, 'Mend the pattern, or leave out regex to search for the exact text.');
}

export async function searchText(
  repo: Reading,
  names: ByteString[],
  search: Search,
  signal: AbortSignal,
): Promise<Answer<'GET /search'> | Refusal> {
  const { q, regex, ignoreCase, context, glob = [], cursor } = search;
  const [pinned, offset = 0] = cursor?.split('-') ?? [];
  const pathspecs = pathspecsOf([glob].flat(), fromBytes(joinNames(names)));
  if (isRefusal(pathspecs)) return pathspecs;
  const entry = await findEntry(repo, names, search, pinned);
  if (isRefusal(entry)) return entry;
  const { commit, drafts } = entry;
  if (kindOf(entry) === 'submodule') return { commit, items: [], next: null, cut: null };

  const args = [
    ...['grep', '-z', '-I', '--line-number', '--column', `--context=${context}`],
    ...(ignoreCase ? ['--ignore-case'] : []),
    // With ANYCRLF, $ also matches at the end of a line that ends in CRLF.
    ...(regex ? ['--perl-regexp', '-e', `(*ANYCRLF)${q}`] : ['--fixed-strings', '-e', q]),
    ...[entry.id, '--', ...pathspecs],
  ];
  const env = { GIT_LITERAL_PATHSPECS: '0', LC_ALL: regex || ignoreCase ? 'C.UTF-8' : 'C' };
  const parser = new GrepParser(LONGEST_LINE_BYTES);
  const page = new MatchPage(joinNames(names), search, Number(offset));
  const end = await scanGit(repo.store, args, { env, signal, drafts, harmlessExit: NOTHING_FOUND }, (chunk) => {
    for (const line of parser.parse(chunk)) if (!page.add(line)) return false;
    return true;
  }).catch(blamePattern);
  if (isRefusal(end)) return end;
  const { items, hasMore } = page;
  const late = tookTooLong('The search', repo.settings.limits.readSeconds, NARROW_IT);
  const cut = end === 'late' && !hasMore ? `${late.message} ${late.hint}` : null;
  return { commit, items, next: hasMore ? `${commit}-${Number(offset) + items.length}` : null, cut };
}
