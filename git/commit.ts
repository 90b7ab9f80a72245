import { LRUCache } from 'lru-cache';
import { abridge, type Commit, type Signature, type StoredCommit } from '../core/commit';
import { EMPTY_TREE, type Oid } from '../core/oid';
import type { ByteString } from '../core/text';
import { readBody, type ObjectReader } from './object';

/** Below this size, a commit costs no more to keep than its brief. */
const LARGE_COMMIT_BYTES = 8192;
/** A proposal's commits are read at each of its steps, the last of them under the lock. An entry is at most 25 kB. */
const briefsOfLarge = new LRUCache<Oid, StoredCommit>({ max: 2048 });

export function forgetBriefs(): void {
  briefsOfLarge.clear();
}

export async function readCommit(objects: ObjectReader, id: Oid): Promise<StoredCommit> {
  return { id, ...parseCommit(await readBody(objects, id, 'commit')) };
}

/** For lists of commits, which would not fit in memory whole. A large one is cut down as `abridge` says. */
export async function readBrief(objects: ObjectReader, id: Oid): Promise<StoredCommit> {
  const known = briefsOfLarge.get(id);
  if (known) return known;
  const body = await readBody(objects, id, 'commit');
  if (body.length < LARGE_COMMIT_BYTES) return { id, ...parseCommit(body) };
  // A copy, since a slice of a string keeps all of that string in memory.
  const brief = structuredClone({ id, ...abridge(parseCommit(body)) });
  briefsOfLarge.set(id, brief);
  return brief;
}

/** A commit's tree, and the trees of its parents. A first commit is taken to follow the empty tree. */
export async function treesOfCommit(objects: ObjectReader, id: Oid): Promise<{ parents: Oid[]; tree: Oid }> {
  const commit = await readCommit(objects, id);
  const parents = new Set<Oid>();
  for (const parent of new Set(commit.parents)) parents.add((await readCommit(objects, parent)).tree);
  return { parents: parents.size > 0 ? [...parents] : [EMPTY_TREE], tree: commit.tree };
}

export function parseCommit(body: Buffer): Commit {
  const gap = body.indexOf('\n\n');
  // Decoded apart, so that an id which outlives the commit does not keep its message in memory.
  const [tree = '', ...headers] = body.toString('latin1', 0, gap < 0 ? body.length : gap).split('\n');
  const valueOf = (name: string): ByteString | undefined =>
    headers.find((line) => line.startsWith(`${name} `))?.slice(name.length + 1);
  // Like git, count only the parents that directly follow the tree.
  const parentCount = [...headers, ''].findIndex((line) => !line.startsWith('parent '));
  return {
    tree: tree.slice('tree '.length).toLowerCase(),
    parents: headers.slice(0, parentCount).map((line) => line.slice('parent '.length).toLowerCase()),
    author: parseSignature(valueOf('author') ?? ''),
    committer: parseSignature(valueOf('committer') ?? ''),
    encoding: valueOf('encoding'),
    changeId: valueOf('change-id'),
    message: gap < 0 ? '' : body.toString('latin1', gap + 2),
  };
}

/** Mends the quirks of old imported commits, so that whatever is built from them passes git's strict checks. */
function parseSignature(line: ByteString): Signature {
  const [, name = '', email = ''] = /^([^<>]*)(?:<([^<>]*))?/.exec(line.replaceAll('\0', '')) ?? [];
  const [, seconds = '0', zone = '+0000'] =
    /^ *(\d+)(?: ([+-]\d{4})$)?/.exec(line.slice(line.lastIndexOf('>') + 1)) ?? [];
  return {
    identity: `${name.endsWith(' ') ? name : `${name} `}<${email}>`,
    seconds: Math.min(Number(seconds), Number.MAX_SAFE_INTEGER),
    zone,
  };
}

/** `gpgsig`, if given, is an armored signature of what this returns without it. */
export function encodeCommit(commit: Commit, gpgsig?: string): Buffer {
  const line = ({ identity, seconds, zone }: Signature): ByteString => `${identity} ${seconds} ${zone}`;
  const headers = [
    `tree ${commit.tree}`,
    ...commit.parents.map((parent) => `parent ${parent}`),
    `author ${line(commit.author)}`,
    `committer ${line(commit.committer)}`,
    ...(commit.encoding === undefined ? [] : [`encoding ${commit.encoding}`]),
    ...(gpgsig === undefined ? [] : [`gpgsig ${gpgsig.trimEnd().replaceAll('\n', '\n ')}`]),
  ];
  return Buffer.from(`${headers.join('\n')}\n\n${commit.message}`, 'latin1');
}
