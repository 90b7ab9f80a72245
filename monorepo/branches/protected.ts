// A change to a protected branch passes the very gates that one to main does. They compare two roots, so they are shown
// the root where the branch began, with the branch's tip in its directory.
import { noProtectedBranch, type Branch } from '../../core/branches';
import { EMPTY_TREE, type Oid } from '../../core/oid';
import type { Done } from '../../core/operations';
import { namesOf, type RepoPath } from '../../core/paths';
import type { Change } from '../../core/queue';
import type { Refusal } from '../../core/refusal';
import { findBranchCommits, findProtected, moveBranch } from '../../db/branches';
import type { Db } from '../../db/sql';
import { pokeTrains } from '../../db/trains/riders';
import { readRoot } from '../../db/views';
import { readBrief } from '../../git/commit';
import type { Drafts, ObjectReader } from '../../git/object';
import { graft } from '../../git/tree-paths';
import { tell, type Fact, type Landing } from '../queue/round';
import { Ledger } from '../views/ledger';

/** A protected branch as the round's rows so far have left it. */
export interface OpenBranch extends Branch {
  /** The commits that have entered it in this round, and the tip that each came with. */
  entered: Map<Oid, Oid>;
}

/** A row's turn, on main or on a protected branch. */
export type LandingOn<C extends Change> = Landing<C> & { branch?: OpenBranch };

const opened: Fact<OpenBranch[]> = () => Promise.resolve([]);

/** The root's tree as a protected branch sees it. */
export async function rootOfBranch(
  drafts: Drafts,
  { path, commit, startRoot }: Pick<Branch, 'path' | 'commit' | 'startRoot'>,
): Promise<Oid> {
  const [start, tip] = await Promise.all([readBrief(drafts, startRoot as Oid), readBrief(drafts, commit)]);
  const placeIn = (root: Oid): Promise<Oid | undefined> => graft(drafts, root, namesOf(path), tip.tree);
  // A directory that has moved may now lie where that root had a file.
  return (await placeIn(start.tree)) ?? ((await placeIn(EMPTY_TREE)) as Oid);
}

/** A root tree that has what lies above a directory, for its main or for one of its protected branches. */
export async function rootAbove(db: Db, objects: ObjectReader, path: RepoPath, name: string | undefined): Promise<Oid> {
  const [branch] = name === undefined ? [] : await findProtected(db, path, [name]);
  return (await (branch?.startRoot ? readBrief(objects, branch.startRoot) : readRoot(db))).tree;
}

/** The landing with a ledger of the branch's own, which is never saved. With no name, it is the landing itself. */
export async function onBranch<C extends Change>(landing: Landing<C>, name?: string): Promise<LandingOn<C> | Refusal> {
  if (name === undefined) return landing;
  const { tx, row, drafts } = landing;
  const known = await landing.fact(opened);
  let branch = known.find((one) => one.path === row.path && one.name === name);
  if (!branch) {
    const [found] = await findProtected(tx, row.path, [name]);
    if (!found) return noProtectedBranch(row.path, name);
    known.push((branch = { ...found, entered: new Map() }));
  }
  const root = { commit: branch.startRoot as Oid, tree: await rootOfBranch(drafts, branch) };
  const tip = { commit: branch.commit, tree: (await readBrief(drafts, branch.commit)).tree };
  return { ...landing, branch, ledger: Ledger.apart(root, row.path, tip) };
}

/** Which of these commits have entered the branch since it began, and the tip that each came with. */
export async function enteredBranch(db: Db, branch: OpenBranch, commits: Oid[]): Promise<Map<Oid, Oid>> {
  const saved = await findBranchCommits(db, branch.id, commits);
  return new Map([...saved.map(({ commit, via }) => [commit, via] as const), ...branch.entered]);
}

/** Moves a protected branch to a tip that brings these commits. The root does not move. */
export function advanceBranch(landing: Landing, branch: OpenBranch, tip: Oid, commits: Oid[]): Done {
  const { tx, row } = landing;
  const { id, path, name, commit: oldId, entered } = branch;
  branch.commit = tip;
  branch.entered = new Map([...entered, ...commits.map((commit) => [commit, tip] as const)]);
  landing.undo.push(() => Object.assign(branch, { commit: oldId, entered }));
  landing.writes.push(() => Promise.all([moveBranch(tx, id, tip, commits), pokeTrains(tx)]));
  const data = { name, oldId, newId: tip, protected: true, forced: false };
  tell(landing, { type: 'branch.updated', actor: row.requester, path, operationId: row.operationId, data });
  return { state: 'done', landedCommit: tip };
}
