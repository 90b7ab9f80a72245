// A push could name a hidden object and then fetch it back. So a limited token's pack is first read with no store behind it.
import { LONGEST_POINTER_BYTES } from '../../core/lfs';
import { EMPTY_TREE, isOid, type Oid } from '../../core/oid';
import { overLimit, refusal, type Refusal } from '../../core/refusal';
import { parseCommit } from '../../git/commit';
import { targetOfTag, type GitObject } from '../../git/object';
import type { Quarantine } from '../../git/quarantine';
import { diffEntries, isWellFormed, treeIdOf, type Tree } from '../../git/tree';
import { breathe } from '../../runtime/breathe';
import { denyPointers, pointersIn, type Pointer } from './lfs';
import { findUnseen, type Viewpoint } from './sight';

/** It names no object, so that it is the same whether or not one is stored elsewhere. */
const NOT_WHOLE = refusal(
  'MISSING_OBJECTS',
  "The pushed history is not whole: it names an object that is neither in the push nor in this directory's history.",
  'If your clone is shallow, complete it and push again: git fetch --unshallow',
);

/** Only this exact mode is a submodule's, whose commit nobody follows. */
const GITLINK_MODE = '160000';
/** Looking up a pack's objects this many at a time keeps git's pipe full. */
const OBJECTS_AT_ONCE = 256;

/** What a pack holds, as far as that can name anything. */
interface Contents {
  commits: Map<Oid, { tree: Oid; parents: Oid[] }>;
  trees: Set<Oid>;
  tagged: Oid[];
  pointers: Pointer[];
}

/** Refuses a push unless all that it names, `tips` included, is in its pack or is something that the token may name. */
export async function confinePush(viewpoint: Viewpoint, pack: Quarantine, tips: Oid[]): Promise<Refusal | undefined> {
  const contents = await readContents(pack);
  const outside = (ids: Oid[]): Oid[] => ids.filter((id) => !pack.has(id));
  const commits = [...contents.commits.values()];
  const parents = commits.flatMap((commit) => commit.parents);
  if (![...parents, ...contents.tagged, ...commits.map(({ tree }) => tree)].every(isOid)) return NOT_WHOLE;
  if ((await findUnseen(viewpoint, outside(parents), 'commits')).size > 0) return NOT_WHOLE;
  const named = await namedByTrees(pack, contents, viewpoint.store.settings.limits.changedFiles);
  if (!Array.isArray(named)) return named;
  const unseen = await findUnseen(viewpoint, outside([...tips, ...contents.tagged, ...named]), 'objects');
  return unseen.size > 0 ? NOT_WHOLE : denyPointers(viewpoint, contents.pointers);
}

async function readContents(pack: Quarantine): Promise<Contents> {
  const contents: Contents = { commits: new Map(), trees: new Set(), tagged: [], pointers: [] };
  const note = async (id: Oid): Promise<void> => {
    const { type, size = 0 } = (await pack.info(id)) ?? {};
    if (type === 'tree') return void contents.trees.add(id);
    if (type === 'blob' && size > LONGEST_POINTER_BYTES + 1) return;
    const object = (await pack.read(id)) as GitObject;
    contents.pointers.push(...pointersIn(id, object));
    if (type === 'tag') contents.tagged.push(targetOfTag(object.body));
    if (type !== 'commit') return;
    const { tree, parents } = parseCommit(object.body);
    contents.commits.set(id, { tree, parents });
  };
  const ids = [...pack.ids()];
  for (let start = 0; start < ids.length; start += OBJECTS_AT_ONCE) {
    await Promise.all(ids.slice(start, start + OBJECTS_AT_ONCE).map(note));
    await breathe();
  }
  return contents;
}

/**
 * What the pack's commits and trees name, less what a commit's first parent has in the same place. That parent has
 * passed already, or is in the pack and is judged in the same way, so an ordinary push leaves nothing to look for.
 */
async function namedByTrees(pack: Quarantine, { commits, trees }: Contents, most: number): Promise<Oid[] | Refusal> {
  const [named, compared, unvisited] = [new Set<Oid>(), new Set<string>(), new Set(trees)];
  const pairs: [before: Oid, after: Oid][] = [];
  for (const { tree, parents } of commits.values()) pairs.push([await treeOfCommit(pack, parents[0]), tree]);
  // A tree that no commit leads to is stored all the same, so it is judged too.
  const stray = (): [Oid, Oid] | undefined => {
    const [id] = unvisited;
    return id === undefined ? undefined : [EMPTY_TREE, id];
  };
  for (let pair; (pair = pairs.pop() ?? stray());) {
    const [before, after] = pair;
    if (before === after || compared.has(before + after)) {
      if (before === EMPTY_TREE) unvisited.delete(after);
      continue;
    }
    if (compared.add(before + after).size + pairs.length > 2 * most) {
      return overLimit('TOO_MANY_FILES', 'The push has too many directories', 'changedFiles', most, 'Split it up.');
    }
    unvisited.delete(after);
    if (!trees.has(after)) {
      named.add(after);
      continue;
    }
    const [old, fresh] = [await treeOrNothing(pack, before), await treeOrNothing(pack, after)];
    if (!isWellFormed(fresh)) return NOT_WHOLE;
    for (const { before: was, after: entry } of await diffEntries(isWellFormed(old) ? old : '', fresh)) {
      if (entry && trees.has(entry.id)) pairs.push([treeIdOf(was), entry.id]);
      else if (entry && entry.mode !== GITLINK_MODE) named.add(entry.id);
    }
  }
  return [...named];
}

async function treeOfCommit(pack: Quarantine, id: Oid | undefined): Promise<Oid> {
  const object = id !== undefined && (await pack.info(id))?.type === 'commit' && (await pack.read(id));
  return object ? parseCommit(object.body).tree : EMPTY_TREE;
}

async function treeOrNothing(pack: Quarantine, id: Oid): Promise<Tree> {
  await breathe();
  const object = id !== EMPTY_TREE && (await pack.info(id))?.type === 'tree' && (await pack.read(id));
  return object ? object.body.toString('latin1') : '';
}
