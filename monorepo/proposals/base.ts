import { EMPTY_TREE, type Oid } from '../../core/oid';
import { namesOf, ROOT, type RepoPath } from '../../core/paths';
import { refusal, type Refusal } from '../../core/refusal';
import { findFormerTip } from '../../db/revisions';
import { readRoot } from '../../db/views';
import { readCommit } from '../../git/commit';
import { subtreeAt } from '../../git/tree-paths';
import type { Monorepo } from '../monorepo';
import { isCommit } from '../reads/revision';
import { openView } from '../views/open';

/** How far back a view is searched for the tree that a root commit had there. */
const LONGEST_SEARCH = 10_000;

/**
 * The parent of a commit that is made with no clone; none if it creates the directory. Reads answer with root commits,
 * so one of those stands for the view's newest commit with the same files: a merge asks no more of its base.
 */
export async function parentFor(repo: Monorepo, path: RepoPath, base?: Oid): Promise<Oid | Refusal | undefined> {
  const { store } = repo;
  const tip = (await openView(repo, path))?.commit;
  if (!base) return tip;
  if (!(await isCommit(repo, base))) return unknownBase(`The server has no commit ${base}.`);
  if (path === ROOT || !(await isRootCommit(repo, path, base))) return base;

  const tree = await subtreeAt(store, (await readCommit(store, base)).tree, namesOf(path));
  if (!tip && tree === EMPTY_TREE) return undefined;
  for (let id = tip, steps = 0; id && steps < LONGEST_SEARCH; steps++) {
    const commit = await readCommit(store, id);
    if (commit.tree === tree) return id;
    id = commit.parents[0];
  }
  return unknownBase(`No recent commit of ${path} has the files that it had in the root commit ${base}.`);
}

async function isRootCommit({ db, store }: Monorepo, path: RepoPath, commit: Oid): Promise<boolean> {
  const placed = await findFormerTip(db, [ROOT, path], commit);
  if (placed) return placed.path === ROOT;
  return (await store.tryGit(['merge-base', '--is-ancestor', commit, (await readRoot(db)).commit])).exitCode === 0;
}

function unknownBase(message: string): Refusal {
  return refusal('UNKNOWN_BASE', message, 'Read the files again, and give the commit that GET /api/v1/tree names.');
}
