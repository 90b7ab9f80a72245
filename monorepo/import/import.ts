import { deny } from '../../core/access';
import { subjectOf } from '../../core/commit';
import { BOTH_MOVED } from '../../core/imports';
import { EMPTY_TREE } from '../../core/oid';
import type { Done } from '../../core/operations';
import { namesOf, type RepoPath } from '../../core/paths';
import { inNameOf, type Wording } from '../../core/provenance';
import { IMPORT_REF } from '../../core/push';
import type { ImportChange, ImportRequest } from '../../core/queue';
import { isRefusal, refusal, type Refusal } from '../../core/refusal';
import type { Operation } from '../../db/operations';
import { findImportSource, readRoot, setImportSource } from '../../db/views';
import { readCommit } from '../../git/commit';
import { subtreeAt } from '../../git/tree-paths';
import type { Monorepo } from '../monorepo';
import { passGates } from '../policy/gates';
import { studyReplacement } from '../policy/study';
import { inspectHistory } from '../push/inspect';
import { checkConnected, missingObject, surveyChange } from '../push/survey';
import { addLandingCommit, advance, candidateRoot, refuseIfMoved, repairIfStale } from '../queue/advance';
import type { Landing } from '../queue/round';
import { MOST_COPIED_COMMITS } from '../views/copies';
import { copyForViewsAbove } from './history';

/** Checks, before it is queued, that an import's history is whole and within the limits. */
export async function checkImport(
  repo: Monorepo,
  operation: Operation<ImportRequest>,
  signal: AbortSignal,
): Promise<ImportChange | Refusal> {
  const { db, store } = repo;
  const {
    path,
    request: { tip, fence, merge },
  } = operation;
  if ((await store.info([tip]))[0]?.type !== 'commit') return missingObject(`commit ${tip} is missing`);
  const last = await findImportSource(db, path);
  const descends = last && (await store.tryGit(['merge-base', '--is-ancestor', last, tip], { signal })).exitCode === 0;
  const continues = descends ? last : undefined;
  const before = continues ? (await readCommit(store, continues)).tree : EMPTY_TREE;
  const after = (await readCommit(store, tip)).tree;
  const refused =
    (await surveyChange(store, { path, before, after, anySymlink: true })) ??
    (await checkConnected(store, [tip], continues ? [continues] : [], signal));
  if (refused) return refused;
  await studyReplacement(repo, { path, after, commits: [] }, signal);
  const warnings = await inspectHistory(repo, { path, before, after });
  // The landing judges this again. Here it saves copying a history in vain.
  const present = await subtreeAt(store, (await readRoot(db)).tree, namesOf(path));
  if (present !== EMPTY_TREE && present !== before) return notEmpty(path, { continues, merge });
  const copies = await copyForViewsAbove(repo, operation, continues, signal);
  if (!copies)
    warnings.push(`warning: a history of over ${MOST_COPIED_COMMITS} commits shows above ${path} as one commit.`);
  return { type: 'import', tip, fence, merge, continues, copies, warnings };
}

/** Lands an import. The history keeps its ids, and whatever the directory had before stays an ancestor (I1). */
export async function landImport(landing: Landing<ImportChange>): Promise<Done | Refusal> {
  const { row, requester, ledger, drafts, tx } = landing;
  const { path, change } = row;
  const refused = (await refuseIfMoved(landing)) ?? deny(requester, 'admin', path) ?? (await repairIfStale(landing));
  if (refused) return refused;
  const present = await subtreeAt(drafts, ledger.root.tree, namesOf(path));
  const lastImported = change.continues && (await readCommit(drafts, change.continues)).tree;
  if (present !== EMPTY_TREE && present !== lastImported) return notEmpty(path, change);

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
  const done = await advance(landing, {
    rootTree,
    tip,
    requested: source.id,
    rollUp: wording,
    copies: change.copies,
    reason: 'imported',
  });
  return { ...done, notes: [...(change.warnings ?? []), ...gated.warnings] };
}

function notEmpty(path: RepoPath, { continues, merge }: Pick<ImportChange, 'continues' | 'merge'>): Refusal {
  if (continues && merge) return BOTH_MOVED;
  return refusal(
    'IMPORT_TARGET_NOT_EMPTY',
    `${path} holds files that did not come from an earlier commit of this source.`,
    continues
      ? `To propose a merge of the two: git push -o merge origin HEAD:${IMPORT_REF}`
      : 'Import into a directory that is absent or empty: trunkline import SOURCE --at PATH',
  );
}
