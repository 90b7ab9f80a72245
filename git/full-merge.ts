import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { deflateSync, inflateSync } from 'node:zlib';
import type { Oid } from '../core/oid';
import { inOwnName } from '../core/provenance';
import type { ByteString } from '../core/text';
import { encodeCommit } from './commit';
import type { Sides } from './merge-trees';
import { headerOf, idOf, type Drafts } from './object';
import { GitError } from './process';
import type { ObjectStore } from './store';
import { alternatesOf } from './unpackers';

/** `marked` is the tree with git's conflict markers in it. */
export type Merged = { tree: Oid } | { conflicts: ByteString[]; marked: Oid };

const CONFLICTED = 1;

/** Git's own merge, with text and renames. It stores nothing: the objects that it makes go into `drafts`. */
export function fullMerge(store: ObjectStore, drafts: Drafts, sides: Sides, signal?: AbortSignal): Promise<Merged> {
  return store.withScratch(async (area) => {
    // Git 2.39 cannot be told the merge base, so it gets three commits that have no other.
    const base = writeCommit(area, sides.base, 'base', []);
    const tips = [writeCommit(area, sides.ours, 'ours', [base]), writeCommit(area, sides.theirs, 'theirs', [base])];
    const env = { GIT_OBJECT_DIRECTORY: area, GIT_ALTERNATE_OBJECT_DIRECTORIES: alternatesOf(store.gitDir) };
    const args = ['merge-tree', '--write-tree', '-z', '--name-only', '--no-messages', ...tips];
    const result = await store.tryGit(args, { env, signal });
    const [tree, ...listed] = result.stdout.toString('latin1').split('\0').filter(Boolean);
    // A file in the way of a directory is listed as `name~<commit>`, which nobody could find.
    const movedAside = new RegExp(`~(${tips.join('|')})$`);
    const conflicts = [...new Set(listed.map((path) => path.replace(movedAside, '')))];
    if (!tree || ![0, CONFLICTED].includes(result.exitCode)) throw new GitError('merge-tree', result);
    takeTreesAndBlobs(area, drafts);
    return result.exitCode === CONFLICTED ? { conflicts, marked: tree } : { tree };
  });
}

function writeCommit(area: string, tree: Oid, message: string, parents: Oid[]): Oid {
  const object = { type: 'commit' as const, body: encodeCommit({ ...inOwnName(0, message), tree, parents }) };
  const id = idOf(object);
  mkdirSync(join(area, id.slice(0, 2)), { recursive: true });
  writeFileSync(join(area, id.slice(0, 2), id.slice(2)), deflateSync(Buffer.concat([headerOf(object), object.body])));
  return id;
}

function takeTreesAndBlobs(area: string, drafts: Drafts): void {
  for (const name of readdirSync(area, { recursive: true, encoding: 'utf8' }).filter((one) => one.includes('/'))) {
    const loose = inflateSync(readFileSync(join(area, name)));
    const type = loose.toString('latin1', 0, loose.indexOf(' '));
    if (type === 'tree' || type === 'blob') drafts.add(type, loose.subarray(loose.indexOf(0) + 1));
  }
}
