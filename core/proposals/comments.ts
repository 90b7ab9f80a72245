import type { Oid } from '../oid';
import type { RepoPath } from '../paths';
import { refusal, type Refusal } from '../refusal';
import { counted, oneLine, type ByteString } from '../text';

export const MOST_COMMENTS = 1000;
const LONGEST_EXCERPT = 200;

/** A file, named from the root, and perhaps one of its lines, counted from 1. */
export interface Spot {
  file: RepoPath;
  line?: number;
}

/** Where a thread began. */
export interface Anchor extends Spot {
  /** The file's content then. Absent if the proposal deletes it. */
  blob?: Oid;
  /** The start of the line's text. */
  quote?: string;
}

export interface Comment {
  id: number;
  proposalId: number;
  /** The first comment of its thread. Null in that comment itself. */
  replyTo: number | null;
  author: string;
  body: string;
  /** The head that it was written about. */
  head: Oid;
  anchor: Anchor | null;
  /** Where the anchor is in another head. With no spot, its line or its file has gone. */
  followed: { head: Oid; spot?: Spot } | null;
  resolvedBy: string | null;
  createdAt: Date;
}

export interface Thread extends Comment {
  /** Where it is in the proposal's present head. An outdated thread keeps the place where it began. */
  spot?: Spot;
  outdated: boolean;
  replies: Comment[];
}

/** Some lines of a file that were replaced. With none removed, lines were added just before `start`. */
export interface Hunk {
  start: number;
  removed: number;
  added: number;
}

/** Reads a patch of one file that has no lines of context. */
export function hunksOf(patch: ByteString): Hunk[] {
  return patch.split('\n').flatMap((line) => {
    const [, start, removed = '1', added = '1'] = /^@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? @@/.exec(line) ?? [];
    if (start === undefined) return [];
    return { start: Number(start) + Number(removed === '0'), removed: Number(removed), added: Number(added) };
  });
}

/** The line's number after these edits. Undefined if one of them changes it. */
export function followLine(line: number, hunks: Hunk[]): number | undefined {
  const earlier = hunks.filter(({ start }) => start <= line);
  if (earlier.some(({ start, removed }) => line < start + removed)) return undefined;
  return earlier.reduce((moved, { removed, added }) => moved + added - removed, line);
}

/** The start of some text, on one line. */
export function excerpt(text: string): string {
  const characters = Array.from(oneLine(text.slice(0, 4 * LONGEST_EXCERPT)));
  return characters.slice(0, LONGEST_EXCERPT).join('') + (characters.length > LONGEST_EXCERPT ? '…' : '');
}

export function placeOf({
  file,
  line,
  outdated,
}: {
  file?: string | null;
  line?: number | null;
  outdated: boolean;
}): string {
  return file ? `${oneLine(file)}${line ? `:${line}` : ''}${outdated ? ' (outdated)' : ''}` : 'the whole proposal';
}

/** What a push tells its author of the open threads. `count` is of all of them, and `shown` has the first few. */
export function threadLines(proposalId: number, count: number, shown: Thread[]): string[] {
  return [
    `Proposal ${proposalId} has ${counted(count, 'open thread')}:`,
    ...shown.flatMap((thread) => [
      `  #${thread.id} on ${placeOf({ ...thread.spot, outdated: thread.outdated })}`,
      ...[thread, ...thread.replies.slice(-1)].map(({ author, body }) => `      ${author}: ${excerpt(body)}`),
    ]),
    `  read them all:  trunkline proposal comments ${proposalId}`,
    `  answer one:     trunkline proposal comment ${proposalId} TEXT --reply-to NUMBER --resolve`,
  ];
}

export function noSuchComment(id: number): Refusal {
  return refusal(
    'NOT_FOUND',
    `There is no comment ${id} here.`,
    "To list a proposal's: trunkline proposal comments ID",
  );
}

export function tooManyComments(proposalId: number): Refusal {
  const message = `Proposal ${proposalId} has ${MOST_COMMENTS} comments, which is the limit.`;
  return refusal('TOO_MANY_COMMENTS', message, 'Go on in a review, or in a new proposal.');
}
