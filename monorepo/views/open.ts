import { EMPTY_TREE, type Oid } from '../../core/oid';
import { ancestorsOf, isBelow, namesOf, type RepoPath } from '../../core/paths';
import { importedAt, inOwnName, unchanged } from '../../core/provenance';
import { fromBytes } from '../../core/text';
import { holdingOffGc, takeWriteLock } from '../../db/locks';
import { transactionOn } from '../../db/pool';
import { findPurged } from '../../db/secrets';
import type { Db, Tx } from '../../db/sql';
import {
  findHistorySource,
  findTombstones,
  findView,
  findViewToRead,
  hasImportBelow,
  readRoot,
  saveMoves,
  type Tip,
  type View,
} from '../../db/views';
import { encodeCommit, readBrief, readCommit } from '../../git/commit';
import { Drafts, type ObjectReader } from '../../git/object';
import type { ObjectStore } from '../../git/store';
import { subtreeAt } from '../../git/tree-paths';
import { failpoint } from '../../runtime/failpoints';
import type { Monorepo } from '../monorepo';
import { Copier, listHistory, MOST_DRAFT_BYTES } from './copies';

/** A directory's past, copied from a view above it as that stood at the time. */
interface Past {
  source: View;
  tip: Tip | undefined;
}

/** How far the source may have moved on while the past was copied, for each of its commits to be copied too. */
const LONGEST_CATCH_UP = 1000;
/** It bounds the memory that copying takes, however large the commits are. */
const COMMITS_AT_ONCE = 16;
/** A view's last use is noted this many times in the period after which it expires. */
const NOTES_PER_IDLE_PERIOD = 100;

/** The directory's view, made now if need be. Undefined only if there is no such directory. */
export async function openView(repo: Monorepo, path: RepoPath): Promise<View | undefined> {
  const view = await findViewToRead(repo.db, path, repo.settings.views.idleSeconds / NOTES_PER_IDLE_PERIOD);
  if (view) return view;
  if ((await treeInRoot(repo, repo.db, path)) === EMPTY_TREE) return undefined;
  const [tombstone] = await findTombstones(repo.db, [path]);
  const source = tombstone ? undefined : await findHistorySource(repo.db, ancestorsOf(path));
  // A push waits for the GC lock while it holds a git process, so nothing may wait for the two the other way round.
  const commits = source ? await commitsChanging(repo.store, source, path) : [];
  const imports =
    source && (await hasImportBelow(repo.db, path)) ? await findImports(repo.store, commits, path) : undefined;
  const opened = await holdingOffGc(repo.uploadDb, async (db) => {
    if (source && (await findPurged(db, [source.commit])).length > 0) return 'purged meanwhile';
    // The slow part, outside the lock. Two requests that race make the very same commits.
    const names = namesOf(path, source?.path);
    const copier = new Copier(async (drafts, tree) => [await subtreeAt(drafts, tree, names)]);
    await copier.addAll(repo.store, imports ?? [], (drafts) => repo.store.write(drafts));
    const past = source && { source, tip: await carry(repo.store, commits, names, undefined, copier.copies) };
    await failpoint('view.prepared');
    return transactionOn(db, (tx) => insertView(repo, tx, path, past));
  });
  return opened === 'purged meanwhile' ? openView(repo, path) : opened;
}

async function treeInRoot({ store }: Monorepo, db: Db, path: RepoPath): Promise<Oid> {
  return subtreeAt(store, (await readRoot(db)).tree, namesOf(path));
}

/** Whatever changed since `past` was copied, this catches up: a busy trunk never makes a clone fail. */
async function insertView(repo: Monorepo, tx: Tx, path: RepoPath, past: Past | undefined): Promise<View | undefined> {
  const [, winner, [tombstone], tree] = await Promise.all([
    takeWriteLock(tx),
    findView(tx, path),
    findTombstones(tx, [path]),
    treeInRoot(repo, tx, path),
  ]);
  if (winner || tree === EMPTY_TREE) return winner;
  const drafts = new Drafts(repo.store);
  let tip = tombstone ?? (past && (await catchUp(repo.store, tx, path, past)));
  if (tip?.tree !== tree) {
    const wording = inOwnName(Math.floor(Date.now() / 1000), `Bring ${path} up to date with the monorepo`);
    tip = { commit: await repo.signer.addSigned(drafts, { ...wording, tree, parents: tip ? [tip.commit] : [] }), tree };
  }
  await repo.store.write(drafts);
  const to = { commit: tip.commit, tree };
  await saveMoves(tx, [{ path, to, reason: 'created' }]);
  return { path, ...to };
}

async function catchUp(store: ObjectStore, tx: Tx, path: RepoPath, { source, tip }: Past): Promise<Tip | undefined> {
  const now = await findView(tx, source.path);
  const missed = now && (await commitsSince(store, source.commit, now.commit, LONGEST_CATCH_UP));
  return carry(store, missed ?? [], namesOf(path, source.path), tip);
}

/** The newest first-parent commits of `source` that changed the directory, oldest first. Git does the long walk. */
async function commitsChanging(store: ObjectStore, source: View, path: RepoPath): Promise<Oid[]> {
  const limit = `--max-count=${store.settings.views.historyCommits}`;
  const below = fromBytes(namesOf(path, source.path).join('/'));
  const listing = await store.git(['rev-list', '--first-parent', limit, source.commit, '--', below]);
  return listing.toString().split('\n').filter(Boolean).reverse();
}

/** The history that these commits imported below the directory, parents first. */
async function findImports(store: ObjectStore, ids: Oid[], path: RepoPath): Promise<Oid[] | undefined> {
  const tips: Oid[] = [];
  for (const id of ids) {
    const commit = await readCommit(store, id);
    const imported = importedAt(commit);
    if (imported && isBelow(path, imported.path)) tips.push(...commit.parents.slice(1));
  }
  return tips.length > 0 ? listHistory(store, tips) : [];
}

/** The first-parent commits after `since` up to `tip`, oldest first; undefined if there are more than `limit`. */
async function commitsSince(objects: ObjectReader, since: Oid, tip: Oid, limit: number): Promise<Oid[] | undefined> {
  const ids: Oid[] = [];
  for (let id: Oid | undefined = tip; id !== since; id = (await readBrief(objects, id)).parents[0]) {
    if (id === undefined || ids.length >= limit) return undefined;
    ids.push(id);
  }
  return ids.reverse();
}

/** Stores a copy on `base` of each commit that changed the directory, unsigned, so that `git log` and `git blame` work. */
async function carry(
  store: ObjectStore,
  ids: Oid[],
  names: string[],
  base: Tip | undefined,
  imported?: Map<Oid, Oid[]>,
): Promise<Tip | undefined> {
  let [tip, drafts, draftBytes] = [base, new Drafts(store), 0];
  for (let start = 0; start < ids.length; start += COMMITS_AT_ONCE) {
    const commits = await Promise.all(ids.slice(start, start + COMMITS_AT_ONCE).map((id) => readCommit(store, id)));
    const subtrees = await Promise.all(commits.map((commit) => subtreeAt(store, commit.tree, names)));
    for (const [index, commit] of commits.entries()) {
      const tree = subtrees[index] ?? EMPTY_TREE;
      if (tree === (tip?.tree ?? EMPTY_TREE)) continue;
      const second = imported?.get(commit.parents[1] ?? '') ?? [];
      // Imported history is never a first parent, so that line keeps to one step for each landing.
      if (second.length > 0) tip ??= emptyStart(drafts, commit.committer.seconds);
      const copy = encodeCommit({ ...unchanged(commit), tree, parents: tip ? [tip.commit, ...second] : [] });
      tip = { commit: drafts.add('commit', copy), tree };
      draftBytes += copy.length;
    }
    if (draftBytes < MOST_DRAFT_BYTES) continue;
    await store.write(drafts);
    [drafts, draftBytes] = [new Drafts(store), 0];
  }
  await store.write(drafts);
  return tip;
}

function emptyStart(drafts: Drafts, seconds: number): Tip {
  const start = {
    ...inOwnName(seconds, 'Start the directory'),
    tree: drafts.add('tree', Buffer.alloc(0)),
    parents: [],
  };
  return { commit: drafts.add('commit', encodeCommit(start)), tree: EMPTY_TREE };
}
