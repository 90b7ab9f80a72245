import type { StoredCommit } from '../../core/commit';
import { EMPTY_TREE, type Oid } from '../../core/oid';
import { namesOf, type RepoPath } from '../../core/paths';
import { unchanged } from '../../core/provenance';
import { fromBytes } from '../../core/text';
import type { Tip, View } from '../../db/views';
import { encodeCommit, readCommit } from '../../git/commit';
import type { Drafts, ObjectReader } from '../../git/object';
import type { ObjectStore } from '../../git/store';
import { subtreeAt } from '../../git/tree-paths';

/** The newest first-parent commits of `source` that changed the directory, oldest first. Git does the long walk. */
export async function commitsChanging(store: ObjectStore, source: View, path: RepoPath): Promise<StoredCommit[]> {
  const limit = `--max-count=${store.settings.views.historyCommits}`;
  const below = fromBytes(namesOf(path, source.path).join('/'));
  const listing = await store.git(['rev-list', '--first-parent', limit, source.commit, '--', below]);
  const ids = listing.toString().split('\n').filter(Boolean).reverse();
  return Promise.all(ids.map((id) => readCommit(store, id)));
}

/** The first-parent commits after `since` up to `tip`, oldest first; undefined if there are more than `limit`. */
export async function commitsSince(
  objects: ObjectReader,
  since: Oid,
  tip: Oid,
  limit: number,
): Promise<StoredCommit[] | undefined> {
  const commits: StoredCommit[] = [];
  for (let id: Oid | undefined = tip; id !== since; id = commits.at(-1)?.parents[0]) {
    if (id === undefined || commits.length >= limit) return undefined;
    commits.push(await readCommit(objects, id));
  }
  return commits.reverse();
}

/** Copies each commit that changed the directory onto `base`, unsigned, so that `git log` and `git blame` work. */
export async function carry(
  drafts: Drafts,
  commits: StoredCommit[],
  names: string[],
  base: Tip | undefined,
): Promise<Tip | undefined> {
  const subtrees = await Promise.all(commits.map((commit) => subtreeAt(drafts, commit.tree, names)));
  let tip = base;
  for (const [index, commit] of commits.entries()) {
    const tree = subtrees[index] ?? EMPTY_TREE;
    if (tree === (tip?.tree ?? EMPTY_TREE)) continue;
    const copy = encodeCommit({ ...unchanged(commit), tree, parents: tip ? [tip.commit] : [] });
    tip = { commit: drafts.add('commit', copy), tree };
  }
  return tip;
}
