import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { inflateSync } from 'node:zlib';
import { EMPTY_TREE, type Oid } from '../core/oid';
import { inOwnName } from '../core/provenance';
import type { Refusal } from '../core/refusal';
import type { ByteString } from '../core/text';
import { encodeCommit } from './commit';
import { writeLoose } from './loose';
import { checkOutAttributes, type AttributesFile } from './merge-attributes';
import type { Sides } from './merge-trees';
import { Drafts } from './object';
import { GitError } from './process';
import type { ObjectStore } from './store';
import { entriesOf } from './tree';
import { graft, subtreeAt } from './tree-paths';
import { alternatesOf } from './unpackers';

/** `marked` is the tree with git's conflict markers in it. */
export type Merged = { tree: Oid } | { conflicts: ByteString[]; marked: Oid };

export interface MergeRequest {
  /** The trees of one directory. */
  sides: Sides;
  /** The names that lead to that directory from the root, and the attributes of the directories on the way. */
  names: ByteString[];
  above: AttributesFile[];
  /** A file that is added to a renamed directory goes along with it. Otherwise git calls that a conflict. */
  followsDirectories?: boolean;
}

const CONFLICTED = 1;

/**
 * Git's own merge, with text, renames and attributes. Git has no settings here, so it knows only its built-in merge
 * drivers. It stores nothing: the objects that it makes go into `drafts`.
 */
export function fullMerge(
  store: ObjectStore,
  drafts: Drafts,
  request: MergeRequest,
  signal?: AbortSignal,
): Promise<Merged | Refusal> {
  const { sides, names } = request;
  return store.withScratch(async (scratch) => {
    const [area, workTree] = [join(scratch, 'objects'), join(scratch, 'files')];
    const refused = await checkOutAttributes(store, drafts, workTree, request);
    if (refused) return refused;
    // Git 2.39 cannot be told the merge base, so it gets three commits that have no other.
    const made = new Drafts(drafts);
    const commit = async (side: keyof Sides, parents: Oid[]): Promise<Oid> => {
      // Each tree goes at its own path, where the patterns from above expect it.
      const tree = (await graft(made, EMPTY_TREE, names, sides[side])) ?? EMPTY_TREE;
      return made.add('commit', encodeCommit({ ...inOwnName(0, side), tree, parents }));
    };
    const base = await commit('base', []);
    const tips = [await commit('ours', [base]), await commit('theirs', [base])];
    writeLoose(area, made);

    const alternates = alternatesOf(store.gitDir);
    const env = { GIT_OBJECT_DIRECTORY: area, GIT_ALTERNATE_OBJECT_DIRECTORIES: alternates, GIT_WORK_TREE: workTree };
    const config = request.followsDirectories ? ['-c', 'merge.directoryRenames=true'] : [];
    const args = ['-C', workTree, 'merge-tree', '--write-tree', '-z', '--name-only', '--no-messages', ...tips];
    const result = await store.tryGit([...config, ...args], { env, signal });
    const [root, ...listed] = result.stdout.toString('latin1').split('\0').filter(Boolean);
    // A file in the way of a directory is listed as `name~<commit>`, which nobody could find.
    const movedAside = new RegExp(`~(${tips.join('|')})$`);
    const inside = (path: ByteString): ByteString => path.split('/').slice(names.length).join('/');
    const conflicts = [...new Set(listed.map((path) => inside(path.replace(movedAside, ''))))];
    if (!root || ![0, CONFLICTED].includes(result.exitCode)) throw new GitError('merge-tree', result);

    takeTreesAndBlobs(area, made);
    const tree = await subtreeAt(made, root, names);
    keepReached(made, drafts, tree);
    return result.exitCode === CONFLICTED ? { conflicts, marked: tree } : { tree };
  });
}

function takeTreesAndBlobs(area: string, drafts: Drafts): void {
  for (const name of readdirSync(area, { recursive: true, encoding: 'utf8' }).filter((one) => one.includes('/'))) {
    const loose = inflateSync(readFileSync(join(area, name)));
    const type = loose.toString('latin1', 0, loose.indexOf(' '));
    if (type === 'tree' || type === 'blob') drafts.add(type, loose.subarray(loose.indexOf(0) + 1));
  }
}

/** Copies the new objects that `id` reaches, which leaves out the commits and the trees above the directory. */
function keepReached(from: Drafts, to: Drafts, id: Oid): void {
  const object = from.objects.get(id);
  if (!object || to.objects.has(id)) return;
  to.objects.set(id, object);
  if (object.type !== 'tree') return;
  for (const entry of entriesOf(object.body.toString('latin1'))) keepReached(from, to, entry.id);
}
