import type { Oid } from './oid';
import { oneLine, type ByteString } from './text';

export interface Signature {
  /** `Name <email>` */
  identity: ByteString;
  seconds: number;
  /** `+0100` */
  zone: string;
}

/** The parts of a commit that Trunkline reads or writes. Other headers, such as signatures, are never copied. */
export interface Commit {
  tree: Oid;
  parents: Oid[];
  author: Signature;
  committer: Signature;
  encoding?: ByteString;
  /** The `change-id` header, which jj keeps through a rewrite. It is only read. */
  changeId?: ByteString;
  message: ByteString;
}

export interface StoredCommit extends Commit {
  id: Oid;
}

/** Some of a commit's bytes as text, by its `encoding` header. Like git, it reads an unknown encoding as UTF-8. */
export function decode(commit: Commit, bytes: ByteString): string {
  const buffer = Buffer.from(bytes, 'latin1');
  try {
    return new TextDecoder(commit.encoding).decode(buffer);
  } catch {
    return buffer.toString('utf8');
  }
}

/** A squash quotes the subject and author of each commit, so neither may be as long as a commit can be. */
const LONGEST_QUOTE = 4096;

function quote(commit: Commit, bytes: ByteString): string {
  const cut = bytes.length > LONGEST_QUOTE ? '…' : '';
  return oneLine(decode(commit, bytes.slice(0, LONGEST_QUOTE))) + cut;
}

/** `Name <email>` as text. Each part is decoded alone, so that no encoding can spoil the form that git requires. */
export function identityOf(commit: Commit, { identity }: Signature): string {
  const [name, email] = identity.split(/ ?<|>/, 2).map((part) => quote(commit, part).replace(/[<>]/g, ''));
  return `${name} <${email}>`;
}

/** The first paragraph on one line, as `git log --format=%s` gives it. */
export function subjectOf(commit: Commit): string {
  return quote(commit, firstParagraph(commit));
}

function firstParagraph({ message }: Commit): ByteString {
  return message.replace(/^[ \t\r\n]+/, '').split(/\n[ \t\r]*\n/, 1)[0] ?? '';
}

/** Keeps only what can be quoted of a commit, its tree, and two parents: enough to tell that it is a merge. */
export function abridge(commit: Commit): Commit {
  const cut = (bytes: ByteString): ByteString => bytes.slice(0, LONGEST_QUOTE + 1);
  const shorten = (who: Signature): Signature => {
    const [name, email] = who.identity.split(/ ?<|>/, 2).map(cut);
    return { ...who, identity: `${name} <${email}>` };
  };
  return {
    tree: commit.tree,
    parents: commit.parents.slice(0, 2),
    author: shorten(commit.author),
    committer: shorten(commit.committer),
    encoding: commit.encoding && cut(commit.encoding),
    message: cut(firstParagraph(commit)),
  };
}

/** Strict ISO 8601 in the signer's own zone. A date past the year 9999 stays in seconds, as git stores it. */
export function isoDate({ seconds, zone }: Signature): string {
  const offsetMinutes = Number(zone.slice(0, 3)) * 60 + Number(zone.slice(0, 1) + zone.slice(3));
  const local = new Date((seconds + offsetMinutes * 60) * 1000);
  if (!(local.getUTCFullYear() <= 9999)) return `@${seconds}`;
  return `${local.toISOString().slice(0, 19)}${zone.slice(0, 3)}:${zone.slice(3)}`;
}
