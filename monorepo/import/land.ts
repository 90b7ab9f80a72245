import { deny } from '../../core/access';
import { subjectOf } from '../../core/commit';
import type { Done } from '../../core/contracts/operations';
import { EMPTY_TREE } from '../../core/oid';
import { namesOf, type RepoPath } from '../../core/paths';
import { inNameOf, type Wording } from '../../core/provenance';
import { isRefusal, refusal, type Refusal } from '../../core/refusal';
import { setImportSource } from '../../db/imports';
import { readCommit } from '../../git/commit';
import { subtreeAt } from '../../git/tree-paths';
import { addLandingCommit, advance, candidateRoot, repairIfStale } from '../queue/advance';
import { passGates } from '../queue/gates';
import type { Landing } from '../queue/round';
import type { ImportChange } from './check';

/** B3 for an import: the history keeps its ids, and whatever the directory had before stays an ancestor (I1). */
export async function landImport(landing: Landing<ImportChange>): Promise<Done | Refusal> {
  const { row, requester, ledger, drafts, tx } = landing;
  const { path, change } = row;
  const refused = deny(requester, 'admin', path) ?? (await repairIfStale(landing));
  if (refused) return refused;
  const present = await subtreeAt(drafts, ledger.root.tree, namesOf(path));
  const lastImported = change.continues && (await readCommit(drafts, change.continues)).tree;
  if (present !== EMPTY_TREE && present !== lastImported) return notEmpty(path);

  const source = await readCommit(drafts, change.tip);
  const rootTree = await candidateRoot(landing, source.tree);
  if (isRefusal(rootTree)) return rootTree;
  const gated = await passGates(landing, { rootTree, head: source.id, fence: change.fence });
  if (gated.refusal) return gated.refusal;

  const wording = (view: RepoPath): Wording =>
    inNameOf(
      source,
      `Import history at ${path}`,
      `    ${subjectOf(source)}`.trimEnd(),
      `Mono-Path: ${path}\nMono-Ref-Path: ${view}\nMono-Import-Commit: ${source.id}`,
    );
  const oldTip = (ledger.view(path) ?? ledger.tombstone(path))?.commit;
  const movesForward = oldTip === undefined || oldTip === change.continues || oldTip === source.id;
  const commit = movesForward
    ? source.id
    : await addLandingCommit(landing, wording(path), source.tree, [source.id, oldTip]);
  await setImportSource(tx, path, source.id);
  const tip = { commit, tree: source.tree };
  const done = await advance(landing, { rootTree, tip, requested: source.id, rollUp: wording, reason: 'imported' });
  return { ...done, notes: gated.warnings };
}

function notEmpty(path: RepoPath): Refusal {
  return refusal(
    'IMPORT_TARGET_NOT_EMPTY',
    `${path} holds files that did not come from an earlier commit of this source.`,
    'Import into a directory that is absent or empty: trunkline import SOURCE --at PATH',
  );
}
