import type { Commit, Signature, StoredCommit } from '../core/commit';
import type { Oid } from '../core/oid';
import type { ByteString } from '../core/text';
import { readBody, type ObjectReader } from './object';

export async function readCommit(objects: ObjectReader, id: Oid): Promise<StoredCommit> {
  return { id, ...parseCommit(await readBody(objects, id, 'commit')) };
}

export function parseCommit(body: Buffer): Commit {
  const text = body.toString('latin1');
  const gap = text.indexOf('\n\n');
  const [tree = '', ...headers] = (gap < 0 ? text : text.slice(0, gap)).split('\n');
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
    message: gap < 0 ? '' : text.slice(gap + 2),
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
