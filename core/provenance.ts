import { identityOf, isoDate, subjectOf, type Commit, type Signature, type StoredCommit } from './commit';
import type { Move } from './moves';
import { ZERO, type Oid } from './oid';
import type { RepoPath } from './paths';
import { counted, fromBytes, toBytes } from './text';

/** What a commit made by the server says, and in whose name. Its tree, parents and date come from the landing. */
export type Wording = Pick<Commit, 'author' | 'committer' | 'encoding' | 'message'>;

/** The commits of a direct push or a proposal, oldest first. */
export interface Chain {
  path: RepoPath;
  oldId: Oid;
  /** Large ones are abridged. Only the tip is whole. */
  commits: StoredCommit[];
  tip: StoredCommit;
}

export const SERVER_EMAIL = 'trunkline@localhost';
const LONGEST_LISTED = 200;
const DAY_SECONDS = 86_400;

/** A message in UTF-8 in the name of a commit, which may be in another encoding. */
export function inNameOf(commit: Commit, ...paragraphs: string[]): Wording {
  const inUtf8 = (who: Signature): Signature => ({ ...who, identity: toBytes(identityOf(commit, who)) });
  return { author: inUtf8(commit.author), committer: inUtf8(commit.committer), message: messageOf(paragraphs) };
}

/** A message in the server's own name. */
export function inOwnName(seconds: number, ...paragraphs: string[]): Wording {
  const server: Signature = { identity: `Trunkline <${SERVER_EMAIL}>`, seconds, zone: '+0000' };
  return { author: server, committer: server, message: messageOf(paragraphs) };
}

/** A commit's own words, byte for byte. */
export function unchanged({ author, committer, encoding, message }: Commit): Wording {
  return { author, committer, encoding, message };
}

/** The one commit that lists every original. The other views point at it. */
export function squashWording(chain: Chain): Wording {
  const { path, commits, tip } = chain;
  const list = commits.map((c) => `${c.id} ${isoDate(c.author)} ${authorOf(c)}\n    ${subjectOf(c)}`.trimEnd());
  return inNameOf(
    tip,
    `Squash ${commits.length} commits at ${path}`,
    `One push brought the ${commits.length} commits listed below, oldest first, and\n` +
      'Trunkline landed them as this single commit. The originals are kept.\n' +
      `To read them: git fetch origin ${tip.id}`,
    list.join('\n'),
    trailers(chain, path, []),
  );
}

export function rollUpWording(chain: Chain, view: RepoPath, squash: Oid): Wording {
  return inNameOf(
    chain.tip,
    `Land ${chain.commits.length} commits at ${chain.path}`,
    contentsOf(chain),
    trailers(chain, view, [`Mono-Squash-Commit: ${squash}`]),
  );
}

/** The commit that joins a proposal's head to its directory's main. */
export function mergeWording(chain: Chain, proposalId: number): Wording {
  const { path, tip } = chain;
  const subject = `Merge proposal ${proposalId}: ${subjectOf(tip)}`.trimEnd();
  return inNameOf(tip, subject, `Mono-Path: ${path}\nMono-Proposal: ${proposalId}`);
}

/** Other views do not get the proposal's commits, so one commit lends its own words, and several are summed up. */
export function mergeRollUpWording(
  chain: Chain,
  proposalId: number,
  view: RepoPath,
  merge: Oid,
  isImport = false,
): Wording {
  const { path, commits, tip } = chain;
  if (commits.length === 1 && !isImport) return unchanged(tip);
  const own = [
    `Mono-Path: ${path}`,
    `Mono-Ref-Path: ${view}`,
    `Mono-Proposal: ${proposalId}`,
    `Mono-Merge-Commit: ${merge}`,
    ...(isImport ? [`Mono-Import-Commit: ${tip.id}`] : []),
  ];
  return inNameOf(
    tip,
    `Land ${counted(commits.length, 'commit')} at ${path}`,
    contentsOf(chain),
    [...own, ...coAuthors(chain)].join('\n'),
  );
}

/** The commit that a move gives each view above it. */
export function moveWording({ from, to }: Move, view: RepoPath, requester: string, seconds: number): Wording {
  const trailers = `Mono-Path: ${to}\nMono-Ref-Path: ${view}\nMono-Moved-From: ${from}`;
  const wording = inOwnName(seconds, `Move ${from} to ${to}`, trailers);
  return { ...wording, author: { ...wording.author, identity: `${requester} <${SERVER_EMAIL}>` } };
}

/** For a landing inside a batch, whose own tree no check has seen. `last` is the proposal that ends the batch. */
export function markTestedWith(wording: Wording, last: number | undefined): Wording {
  if (last === undefined) return wording;
  const message = wording.message.endsWith('\n') ? wording.message : `${wording.message}\n`;
  const endsInTrailers = /\n\n([\w-]+: .*\n)+$/.test(message.slice(-4096));
  return { ...wording, message: `${message}${endsInTrailers ? '' : '\n'}Mono-Tested-With: ${last}\n` };
}

/** Where a roll-up says that the history of its second parent was imported, and whether a proposal merged it. */
export function importedAt({ parents, message }: Commit): { path: RepoPath; isMerged: boolean } | undefined {
  const last = parents.length === 2 ? message.slice(message.lastIndexOf('\n\n') + 2) : '';
  const [, path, view] = /^Mono-Path: (.*)\nMono-Ref-Path: (.*)\n(?:.*\n){0,2}Mono-Import-Commit: /.exec(last) ?? [];
  if (path === undefined || path === view) return undefined;
  return { path: fromBytes(path) as RepoPath, isMerged: last.includes('\nMono-Proposal: ') };
}

/** Each commit's subject and author, oldest first. Every view gets a copy, so a long line is cut. */
function contentsOf({ commits }: Chain): string {
  const cut = (text: string): string => (text.length > LONGEST_LISTED ? `${text.slice(0, LONGEST_LISTED)}…` : text);
  return commits.map((commit) => `    ${cut(subjectOf(commit))} (${cut(authorOf(commit))})`).join('\n');
}

function coAuthors({ commits, tip }: Chain): string[] {
  const others = new Set(commits.map(authorOf));
  others.delete(authorOf(tip));
  return [...others].map((author) => `Co-authored-by: ${author}`);
}

function trailers(chain: Chain, view: RepoPath, more: string[]): string {
  const { path, oldId, commits, tip } = chain;
  const dates = commits.map((commit) => commit.author).sort((a, b) => a.seconds - b.seconds);
  const [first = tip.author, last = tip.author] = [dates[0], dates.at(-1)];
  return [
    `Mono-Path: ${path}`,
    `Mono-Ref-Path: ${view}`,
    ...more,
    ...(oldId === ZERO ? [] : [`Mono-Squash-Range: ${oldId}..${tip.id}`]),
    `Mono-Squash-Count: ${commits.length}`,
    ...(last.seconds - first.seconds > DAY_SECONDS
      ? [`Mono-Author-Date-Range: ${isoDate(first)}..${isoDate(last)}`]
      : []),
    ...coAuthors(chain),
  ].join('\n');
}

function authorOf(commit: Commit): string {
  return identityOf(commit, commit.author).trimStart();
}

function messageOf(paragraphs: string[]): string {
  return toBytes(`${paragraphs.filter(Boolean).join('\n\n')}\n`);
}
