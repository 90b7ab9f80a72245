import type { Answer, Item, Shape } from '../../core/api';
import { pageOf } from '../../core/api/contract';
import { subjectOf } from '../../core/commit';
import type { Oid } from '../../core/oid';
import { importedAt } from '../../core/provenance';
import { joinNames, showPath, tookTooLong, type LineRange } from '../../core/reads';
import { isRefusal, refusal, type Refusal } from '../../core/refusal';
import { fromBytes, printable, type ByteString } from '../../core/text';
import { findLandings } from '../../db/reads';
import { readBrief, readCommit } from '../../git/commit';
import { readBody } from '../../git/object';
import { collectGit, scanGit } from '../../git/scan';
import type { Monorepo } from '../monorepo';
import type { Reading } from '../scopes/sight';
import { findBlob, landingOf, personOf, SMALL_BLOB_BYTES } from './browse';

export interface Lines {
  /** As they are in the file, line ends and all. */
  bytes: Buffer;
  /** How many the whole file has. */
  total: number;
}

/** Like git, take a file for binary if it has a NUL this near its start. */
const SNIFFED_BYTES = 8000;
const MOST_LINES_BYTES = 4 * 1024 * 1024;
const MOST_BLAME_BYTES = 16 * 1024 * 1024;
const NEWLINE = 0x0a;
const FEWER_LINES = 'Ask for fewer lines, as in lines=1-200.';

/** Part of a text file. With no range it only counts the lines. */
export async function readLines(
  { store, settings }: Monorepo,
  names: ByteString[],
  { id, size }: { id: Oid; size: number },
  range: LineRange | undefined,
  signal: AbortSignal,
): Promise<Lines | Refusal> {
  const { first, last } = range ?? { first: 0, last: 0 };
  const kept: Buffer[] = [];
  let [line, seenBytes, keptBytes, isBinary, isLineOpen] = [1, 0, 0, false, false];
  const take = (chunk: Buffer): boolean => {
    isBinary ||= seenBytes < SNIFFED_BYTES && chunk.subarray(0, SNIFFED_BYTES - seenBytes).includes(0);
    seenBytes += chunk.length;
    let [from, to] = [chunk.length, 0];
    for (let start = 0, end; start < chunk.length; start = end) {
      end = chunk.indexOf(NEWLINE, start) + 1 || chunk.length;
      if (line >= first && line <= last) [from, to] = [Math.min(from, start), end];
      isLineOpen = chunk[end - 1] !== NEWLINE;
      if (!isLineOpen) line++;
    }
    if (from < to) kept.push(chunk.subarray(from, to));
    keptBytes += Math.max(to - from, 0);
    return !isBinary && keptBytes <= MOST_LINES_BYTES;
  };
  if (size <= SMALL_BLOB_BYTES) take(await readBody(store, id, 'blob'));
  else if ((await scanGit(store, ['cat-file', 'blob', id], { signal }, take)) === 'late') {
    return tookTooLong('Reading the file', settings.limits.readSeconds, 'Download it whole, with no lines.');
  }
  if (isBinary) {
    const message = `${printable(joinNames(names))} is a binary file of ${size} bytes, and has no lines.`;
    return refusal('NOT_TEXT', message, 'Download it whole: GET /api/v1/blob');
  }
  if (keptBytes <= MOST_LINES_BYTES) return { bytes: Buffer.concat(kept), total: isLineOpen ? line : line - 1 };
  return refusal('READ_TOO_COSTLY', `Those lines hold over ${MOST_LINES_BYTES} bytes.`, FEWER_LINES);
}

export async function readBlame(
  repo: Reading,
  names: ByteString[],
  query: Shape<'GET /blame', 'query', 'output'>,
  signal: AbortSignal,
): Promise<Answer<'GET /blame'> | Refusal> {
  const [pinned, from] = query.cursor?.split('-') ?? [];
  const file = await findBlob(repo, names, query, pinned);
  if (isRefusal(file)) return file;
  const { commit } = file;
  const path = file.names.join('/');
  if (showPath(path).encodedPath) {
    return refusal('INVALID_PATH', 'A path that is not UTF-8 cannot be blamed.', 'Read its log: GET /api/v1/log');
  }
  const counted = await readLines(repo, names, file, undefined, signal);
  if (isRefusal(counted)) return counted;
  const first = Math.max(Number(from ?? 1), query.lines?.first ?? 1);
  const last = Math.min(counted.total, query.lines?.last ?? Infinity);
  if (first > last) return { commit, items: [], next: null };

  const ranges = await blame(repo, [`-L${first},${last}`, commit, '--', fromBytes(path)], signal);
  if (isRefusal(ranges)) return ranges;
  const page = pageOf(ranges, query.limit, (range) => `${commit}-${range.last + 1}`);
  const landings = await findLandings(repo.db, repo.reader, [...new Set(page.items.map((range) => range.commit))]);
  const items: Item<'GET /blame'>[] = [];
  for (const range of page.items) {
    const made = await readBrief(repo.store, range.commit);
    items.push({
      ...range,
      subject: subjectOf(made),
      author: personOf(made, made.author),
      ...landingOf(landings, made.id),
    });
  }
  return { commit, items, next: page.next };
}

type Blamed = LineRange & { commit: Oid };

/** Names the landing that made each line, or for a line that came with an import, the imported commit. */
async function blame(repo: Monorepo, args: string[], signal: AbortSignal): Promise<Blamed[] | Refusal> {
  const landed = await askGit(repo, ['--first-parent', ...args], signal);
  if (isRefusal(landed)) return landed;
  const imports = new Set<Oid>();
  for (const id of new Set(landed.map(({ commit }) => commit))) {
    if (importedAt(await readCommit(repo.store, id))) imports.add(id);
  }
  const written = imports.size > 0 ? await askGit(repo, args, signal) : [];
  if (isRefusal(written)) return written;
  const within = ({ first, last }: Blamed): Blamed[] =>
    written
      .filter((one) => one.last >= first && one.first <= last)
      .map((one) => ({ ...one, first: Math.max(first, one.first), last: Math.min(last, one.last) }));
  return joined(landed.flatMap((range) => (imports.has(range.commit) ? within(range) : [range])));
}

async function askGit(repo: Monorepo, args: string[], signal: AbortSignal): Promise<Blamed[] | Refusal> {
  const { output, end } = await collectGit(
    repo.store,
    ['blame', '--incremental', ...args],
    { signal },
    MOST_BLAME_BYTES,
  );
  if (end === 'late') return tookTooLong('The blame', repo.settings.limits.readSeconds, FEWER_LINES);
  if (end === 'enough') return refusal('READ_TOO_COSTLY', 'Too many commits made those lines.', FEWER_LINES);
  return joined(
    [...output.matchAll(/(?:^|\n)([0-9a-f]{40}) \d+ (\d+) (\d+)(?=\n)/g)].map(([, commit = '', line, count]) => ({
      commit,
      first: Number(line),
      last: Number(line) + Number(count) - 1,
    })),
  );
}

/** In line order, with neighbours from one commit joined. */
function joined(found: Blamed[]): Blamed[] {
  const ranges: Blamed[] = [];
  for (const range of found.sort((a, b) => a.first - b.first)) {
    const before = ranges.at(-1);
    if (before?.commit === range.commit) before.last = range.last;
    else ranges.push(range);
  }
  return ranges;
}
