import { abridge } from '../../core/commit';
import { fingerprint } from '../../core/ids';
import { directoryMoved } from '../../core/moves';
import { EMPTY_TREE, type Oid } from '../../core/oid';
import type { Done } from '../../core/operations';
import { ancestorsOf, namesOf, type RepoPath } from '../../core/paths';
import { unchanged, type Wording } from '../../core/provenance';
import { MAIN } from '../../core/push';
import { refusal, type Refusal } from '../../core/refusal';
import type { Tip } from '../../db/views';
import { readCommit } from '../../git/commit';
import { treeIdOf } from '../../git/tree';
import { changesAt, graft, subtreeAt } from '../../git/tree-paths';
import { movedTo } from '../views/redirects';
import { isStale } from '../views/repair';
import type { Landing } from './round';

const LONGEST_ORDINARY_WORDING = 4096;
const MOST_COPIED_BYTES = 8 * 1024 ** 2;

/** How a row changes its own directory, once nothing is left that could refuse it. */
export interface Advance {
  /** The root's new tree, from `candidateRoot`. */
  rootTree: Oid;
  /** The directory's new tip. */
  tip: Tip;
  /** What the client asked for. */
  requested: Oid;
  /** The words of the commit that each other affected view gets. */
  rollUp(view: RepoPath): Wording;
  /** A second parent for the roll-ups of some views: imported history, as each of them shows it. */
  copies?: Record<RepoPath, Oid>;
  reason?: 'imported';
  /** For a directory that keeps refs of its own in place of a view: the ref that moved, and from where. */
  ownRef?: { name: string; oldId: Oid | undefined };
}

/** Refuses if the row's view does not match the root (I3). The view becomes a tombstone as the refusal commits. */
export async function repairIfStale({ ledger, drafts, row }: Landing): Promise<Refusal | undefined> {
  const { path, operationId, id } = row;
  const view = ledger.view(path);
  if (!view || !(await isStale(drafts, ledger.root.tree, { path, ...view }))) return undefined;
  ledger.move({ path, reason: 'stale', operationId, rowId: id });
  return refusal(
    'STALE_VIEW',
    `The view of ${path} did not match the monorepo, and has been repaired.`,
    'git pull --rebase && git push',
  );
}

/** Refuses a row whose directory has moved away, as while the row waited. */
export async function refuseIfMoved({ ledger, drafts, tx, row: { path } }: Landing): Promise<Refusal | undefined> {
  const target = ledger.view(path) ? undefined : await movedTo(tx, drafts, path);
  return target && directoryMoved(path, target);
}

/** The root's tree as it would be with `tree` at the row's directory. */
export async function candidateRoot({ ledger, drafts, row }: Landing, tree: Oid): Promise<Oid | Refusal> {
  return (
    (await graft(drafts, ledger.root.tree, namesOf(row.path), tree)) ??
    refusal('PATH_IS_FILE', `A file lies at or above ${row.path}.`, 'Push elsewhere, or remove it from its directory.')
  );
}

/** Signs a commit of this landing. Its date is never before the root's, so the root's dates never fall (I6). */
export async function addLandingCommit(landing: Landing, wording: Wording, tree: Oid, parents: Oid[]): Promise<Oid> {
  const { repo, drafts, ledger } = landing;
  const { committer: last } = await readCommit(drafts, ledger.root.commit);
  const committer = { ...wording.committer, seconds: Math.max(Math.floor(Date.now() / 1000), last.seconds) };
  return repo.signer.addSigned(drafts, { ...wording, committer, tree, parents });
}

/** Moves the row's view to its new tip, and every other view whose tree changes by exactly one commit (I2a). */
export async function advance(landing: Landing, change: Advance): Promise<Done> {
  const { ledger, drafts, row, repo } = landing;
  const { path, operationId } = row;
  const cause = { operationId, rowId: row.id };
  const oldId = change.ownRef ? change.ownRef.oldId : ledger.view(path)?.commit;

  const newTrees = await changedDescendants(landing, change.tip.tree);
  for (const above of ancestorsOf(path).reverse()) {
    if (ledger.view(above)) newTrees.set(above, await subtreeAt(drafts, change.rootTree, namesOf(above)));
  }
  for (const [other, tree] of newTrees) {
    const view = ledger.view(other);
    if (!view || view.tree === (tree ?? EMPTY_TREE)) continue;
    if (tree === undefined) {
      ledger.move({ ...cause, path: other, reason: 'deleted' });
    } else {
      const wording = withinShare(change.rollUp(other), newTrees.size);
      const copy = change.copies?.[other];
      const commit = await addLandingCommit(landing, wording, tree, copy ? [view.commit, copy] : [view.commit]);
      ledger.move({ ...cause, path: other, to: { commit, tree }, reason: 'landed' });
    }
  }
  if (!change.ownRef) ledger.move({ ...cause, path, to: change.tip, reason: change.reason ?? 'landed' });

  const landed = { landedCommit: change.tip.commit, rootCommit: ledger.root.commit };
  const ids = { oldCommit: oldId ?? null, requestedCommit: change.requested, ...landed };
  landing.events.push({
    id: fingerprint(repo.installationId, path, operationId, landed.landedCommit, row.attempt).slice(0, 32),
    type: 'repo.push',
    data: { queueId: row.id, operationId, requester: row.requester, path, ref: change.ownRef?.name ?? MAIN, ...ids },
  });
  return { state: 'done', ...landed };
}

/** Words that are too long to copy into each of this many views are cut down to their first paragraph. */
function withinShare(wording: Wording, views: number): Wording {
  const { author, committer, encoding = '', message } = wording;
  const bytes = author.identity.length + committer.identity.length + encoding.length + message.length;
  if (bytes <= LONGEST_ORDINARY_WORDING || bytes * views <= MOST_COPIED_BYTES) return wording;
  const brief = abridge({ ...wording, tree: EMPTY_TREE, parents: [] });
  return { ...unchanged(brief), message: `${brief.message}\n` };
}

/** The new tree of each view below the row's directory, or undefined if it is gone. Unchanged trees are not entered. */
async function changedDescendants(landing: Landing, tree: Oid): Promise<Map<RepoPath, Oid | undefined>> {
  const { ledger, drafts, row } = landing;
  const views = ledger.viewsBelow(row.path);
  if (views.length === 0) return new Map();
  const before = await subtreeAt(drafts, ledger.root.tree, namesOf(row.path));
  const changes = await changesAt(drafts, row.path, [before], tree, views);
  return new Map(
    [...changes].map(([path, { after }]) => [path, treeIdOf(after) === EMPTY_TREE ? undefined : after?.id]),
  );
}
