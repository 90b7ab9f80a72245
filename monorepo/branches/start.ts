import type { Oid } from '../../core/oid';
import { namesOf, ROOT, type RepoPath } from '../../core/paths';
import { findRootOfTip } from '../../db/branches';
import { readRoot } from '../../db/views';
import { readBrief } from '../../git/commit';
import type { ObjectStore } from '../../git/store';
import { subtreeAt } from '../../git/tree-paths';
import type { Monorepo } from '../monorepo';
import { openView } from '../views/open';

/**
 * The root commit where a protected branch at this commit begins: the last in which the directory had that commit's files.
 * Undefined unless the commit is on main's first-parent line. One inside a merged proposal was never judged by itself.
 */
export async function findStartRoot(repo: Monorepo, path: RepoPath, commit: Oid): Promise<Oid | undefined> {
  const { db, store } = repo;
  const view = await openView(repo, path);
  if (!view || !(await isOnLine(store, commit, view.commit))) return undefined;
  if (path === ROOT) return commit;
  return (await findRootOfTip(db, path, commit)) ?? searchRoot(repo, path, commit);
}

async function isOnLine(store: ObjectStore, commit: Oid, tip: Oid): Promise<boolean> {
  if (commit === tip) return true;
  const { stdout } = await store.tryGit(['rev-list', '--first-parent', tip, `^${commit}`, '--']);
  const oldest = stdout
    .subarray(-commit.length - 1)
    .toString()
    .trim();
  return oldest !== '' && (await readBrief(store, oldest)).parents[0] === commit;
}

/** For a commit from before the view was made. If the root never had its files, as with an import, it gives the oldest that had any. */
async function searchRoot({ db, store, settings }: Monorepo, path: RepoPath, commit: Oid): Promise<Oid> {
  const [root, { tree }] = await Promise.all([readRoot(db), readBrief(store, commit)]);
  const limit = `--max-count=${settings.views.historyCommits}`;
  const listing = await store.git(['rev-list', '--first-parent', limit, root.commit, '--', path.slice(1)]);
  let [last, oldest] = [root.commit, root.commit];
  for (const id of listing.toString().split('\n').filter(Boolean)) {
    const change = await readBrief(store, id);
    if ((await subtreeAt(store, change.tree, namesOf(path))) === tree) return last;
    [last, oldest] = [change.parents[0] ?? id, id];
  }
  return oldest;
}
