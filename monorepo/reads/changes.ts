import type { Answer, Item, Shape } from '../../core/api';
import { LONGEST_PATCH_PAGE_BYTES } from '../../core/api/reads';
import { EMPTY_TREE, type Oid } from '../../core/oid';
import { namesOf } from '../../core/paths';
import { isAtOrBelow, joinNames, readableFrom, showPath, tookTooLong } from '../../core/reads';
import { invalidRequest, isRefusal, type Refusal } from '../../core/refusal';
import { isLimited } from '../../core/scopes';
import { fromBytes, type ByteString } from '../../core/text';
import { findLandings } from '../../db/reads';
import { findPlaced } from '../../db/scopes';
import { readCommit } from '../../git/commit';
import { compareLines, listPairs, type FilePair } from '../../git/diff';
import { Drafts } from '../../git/object';
import { encodeTree, kindOf, treeIdOf, type TreeEntry } from '../../git/tree';
import { addTree, entryAt } from '../../git/tree-paths';
import type { Monorepo } from '../monorepo';
import type { Reading } from '../scopes/sight';
import { describeCommit, landingOf } from './browse';
import { locate, type Place } from './revision';

type Changes = Omit<Answer<'GET /diff'>, 'from' | 'to'>;
type Paging = Pick<Shape<'GET /diff', 'query', 'output'>, 'limit' | 'patch' | 'context'> & { signal: AbortSignal };

/** What is at one path on each side, and how a cursor names the two. */
export interface Compared {
  names: ByteString[];
  before?: TreeEntry;
  after?: TreeEntry;
  pin: string;
}

const NARROW_IT = 'Ask for a narrower path, or a smaller limit.';

async function entryIn({ store }: Monorepo, { commit, names }: Place): Promise<TreeEntry | undefined> {
  return entryAt(store, (await readCommit(store, commit)).tree, names);
}

/** From one revision to another. With no `from`, it is what the commit `to` changed. */
export async function readDiff(
  repo: Reading,
  names: ByteString[],
  query: Shape<'GET /diff', 'query', 'output'>,
  signal: AbortSignal,
): Promise<Answer<'GET /diff'> | Refusal> {
  const [pinnedFrom, pinnedTo, offset] = query.cursor?.split('-') ?? [];
  const to = await locate(repo, names, { rev: query.to }, pinnedTo);
  if (isRefusal(to)) return to;
  const from = query.from ? await locate(repo, names, { rev: query.from }, pinnedFrom) : await parentOf(repo, to);
  if (isRefusal(from)) return from;
  const [before, after] = [from && (await entryIn(repo, from)), await entryIn(repo, to)];
  const compared = { names, before, after, pin: `${from?.commit ?? EMPTY_TREE}-${to.commit}` };
  const changes = await pageOfChanges(repo, compared, Number(offset ?? 0), { ...query, signal });
  return isRefusal(changes) ? changes : { from: from?.commit ?? null, to: to.commit, ...changes };
}

async function parentOf({ store }: Monorepo, place: Place): Promise<Place | undefined> {
  const [commit] = (await readCommit(store, place.commit)).parents;
  return commit === undefined ? undefined : { ...place, commit };
}

/** A commit, with what it changed from its first parent. */
export async function showCommit(
  repo: Reading,
  id: Oid,
  asked: ByteString[],
  query: Shape<'GET /commits/:id', 'query', 'output'>,
  signal: AbortSignal,
): Promise<Answer<'GET /commits/:id'> | Refusal> {
  const landings = await findLandings(repo.db, repo.reader, [id]);
  // A directory's commit holds nothing above that directory.
  const own = landings[0] && namesOf(landings[0].directory);
  const names = own && isAtOrBelow(asked, own) ? own : asked;
  const { proposal } = query;
  const place = await (proposal ? locate(repo, asked, { rev: 'main', proposal }, id) : locateWithin(repo, names, id));
  if (isRefusal(place)) return place;
  const parent = await parentOf(repo, place);
  const [before, after] = [parent && (await entryIn(repo, parent)), await entryIn(repo, place)];
  const compared = { names: [...place.directory, ...place.names], before, after, pin: id };
  const changes = await pageOfChanges(repo, compared, Number(query.cursor?.split('-')[1] ?? 0), { ...query, signal });
  if (isRefusal(changes)) return changes;
  return { commit: describeCommit(await readCommit(repo.store, id)), ...landingOf(landings, id), ...changes };
}

/** A limited token need not say which directory the commit is of. */
async function locateWithin(repo: Reading, names: ByteString[], rev: Oid): Promise<Place | Refusal> {
  let place: Place | Refusal | undefined;
  const placed = isLimited(repo.reader) ? await findPlaced(repo.db, repo.reader, [rev]) : [];
  const below = placed.map(({ path }) => namesOf(path)).filter((directory) => isAtOrBelow(names, directory));
  for (const readable of [...below, ...readableFrom(repo.reader, names)]) {
    if (!place || isRefusal(place)) place = await locate(repo, readable, { rev });
  }
  return place ?? locate(repo, names, { rev });
}

export async function pageOfChanges(
  { store, settings }: Monorepo,
  { names, before, after, pin }: Compared,
  offset: number,
  { limit, patch, context, signal }: Paging,
): Promise<Changes | Refusal> {
  // Git compares only trees, so a file is put in one of its own.
  const drafts = new Drafts(store);
  const isFile = [before, after].some((entry) => entry && kindOf(entry) !== 'tree');
  const name = names.at(-1) ?? '';
  const treeOf = (entry?: TreeEntry): Oid =>
    isFile ? addTree(drafts, encodeTree(entry ? [{ ...entry, name }] : [])) : treeIdOf(entry);
  const prefix = joinNames(isFile ? names.slice(0, -1) : names);

  const late = tookTooLong('The diff', settings.limits.readSeconds, NARROW_IT);
  const { pairs, end } = await listPairs(store, [treeOf(before), treeOf(after)], { drafts, signal });
  if (end === 'late') return late;
  if (offset > pairs.length) return invalidRequest('cursor: lies past the last file.');
  const page = pairs.slice(offset, offset + limit);
  const patchBytes = patch ? LONGEST_PATCH_PAGE_BYTES : undefined;
  const lines = page.length === 0 ? [] : await compareLines(store, page, { patchBytes, context, signal });
  if (!lines) return late;
  const items = lines.map((one, index) => ({
    ...describePair(prefix, page[index] ?? {}),
    ...one,
    patch: one.patch && fromBytes(one.patch),
  }));
  const reached = offset + items.length;
  const cut = end === 'whole' ? null : `Only the first ${pairs.length} files are listed. Ask for a narrower path.`;
  return { total: pairs.length, items, next: reached < pairs.length ? `${pin}-${reached}` : null, cut };
}

type Described = Omit<Item<'GET /diff'>, 'additions' | 'deletions' | 'binary'>;

function describePair(prefix: ByteString, { before, after }: FilePair): Described {
  const isRenamed = before && after && before.name !== after.name;
  const sideOf = (entry?: TreeEntry): Described['before'] => (entry ? { mode: entry.mode, id: entry.id } : null);
  return {
    ...showPath(`${prefix}/${(after ?? before)?.name}`),
    status: !before ? 'added' : !after ? 'deleted' : isRenamed ? 'renamed' : 'modified',
    oldPath: isRenamed ? fromBytes(`${prefix}/${before.name}`) : undefined,
    before: sideOf(before),
    after: sideOf(after),
  };
}
