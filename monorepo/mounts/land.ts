import { deny } from '../../core/access';
import { subjectOf } from '../../core/commit';
import { mountFor, type RefUpdate } from '../../core/mounts';
import { EMPTY_TREE, ZERO } from '../../core/oid';
import type { Done } from '../../core/operations';
import { namesOf, type RepoPath } from '../../core/paths';
import { inNameOf, type Wording } from '../../core/provenance';
import { MAIN } from '../../core/push';
import type { MountChange } from '../../core/queue';
import { isRefusal, refusal, type Refusal } from '../../core/refusal';
import { printable } from '../../core/text';
import { findMountsAround, insertMount, saveRefUpdates } from '../../db/mounts';
import { readAttempt } from '../../db/operations';
import { readCommit } from '../../git/commit';
import { subtreeAt } from '../../git/tree-paths';
import { passGates } from '../policy/gates';
import { advance, candidateRoot, refuseIfMoved } from '../queue/advance';
import type { Landing } from '../queue/round';
import { compareRefs, refsEvent, type MountRequest } from './refs';

/** Lands a push to a mount's default branch. The mount's refs and the root move in one transaction. */
export async function landMount(landing: Landing<MountChange>): Promise<Done | Refusal> {
  const { row, requester, ledger, drafts, tx } = landing;
  const { path } = row;
  const [push, around] = await Promise.all([readAttempt<MountRequest>(tx, row), findMountsAround(tx, path)]);
  const { updates, fence } = push.request;
  const mount = (await refuseIfMoved(landing)) ?? deny(requester, 'push', path) ?? mountFor(path, around, updates);
  if (isRefusal(mount)) return mount;
  const isNew = around.length === 0;
  if (isNew && (await subtreeAt(drafts, ledger.root.tree, namesOf(path))) !== EMPTY_TREE) return occupied(path);
  // An emptied directory is absent but still has its view, which the client was shown as main.
  const shown = isNew ? ledger.view(path)?.commit : undefined;
  for (const update of updates) if (update.ref === MAIN && update.oldId === shown) update.oldId = ZERO;
  const stale = await compareRefs(tx, push);
  if (stale) return stale;

  // Another first push may have chosen another default branch while this one waited.
  const update = updates.find(({ ref }) => ref === mount.head);
  const outcome = update ? await attach(landing, update, fence) : ({ state: 'done' } as const);
  if (isRefusal(outcome)) return outcome;
  await Promise.all([isNew && insertMount(tx, mount), saveRefUpdates(tx, path, updates)]);
  landing.events.push(refsEvent(push));
  return outcome;
}

async function attach(
  landing: Landing<MountChange>,
  { ref, oldId, newId }: RefUpdate,
  fence?: number,
): Promise<Done | Refusal> {
  const { row, ledger, drafts } = landing;
  const { path } = row;
  const tip = await readCommit(drafts, newId);
  const rootTree = await candidateRoot(landing, tip.tree);
  if (isRefusal(rootTree)) return rootTree;
  const gated = await passGates(landing, { rootTree, head: newId, fence });
  if (gated.refusal) return gated.refusal;

  // A view's history is never rewritten (I1), so a view at the mount's own path could not follow a forced push.
  if (ledger.view(path)) ledger.move({ path, reason: 'stale', operationId: row.operationId, rowId: row.id });
  const rollUp = (view: RepoPath): Wording =>
    inNameOf(
      tip,
      `${oldId === ZERO ? 'Mount' : 'Update'} ${path} at ${newId.slice(0, 12)}`,
      `    ${subjectOf(tip)}`.trimEnd(),
      `Mono-Path: ${path}\nMono-Ref-Path: ${view}\nMono-Mount-Commit: ${newId}`,
    );
  const ownRef = { name: printable(ref), oldId: oldId === ZERO ? undefined : oldId };
  const done = await advance(landing, {
    rootTree,
    tip: { commit: newId, tree: tip.tree },
    requested: newId,
    rollUp,
    ownRef,
  });
  return { ...done, notes: [...(row.change.warnings ?? []), ...gated.warnings] };
}

function occupied(path: RepoPath): Refusal {
  return refusal(
    'MOUNT_PATH_TAKEN',
    `${path} is an ordinary directory with files in it, and a new mount needs an absent path.`,
    'Push to another path, or change these files from a clone of a directory above.',
  );
}
