import { nameOfBranch } from '../../core/branches';
import type { RefUpdate } from '../../core/mounts';
import { ZERO, type Oid } from '../../core/oid';
import type { ByteString } from '../../core/text';
import { saveBranches } from '../../db/branches';
import { findNamedRefs, saveRefUpdates } from '../../db/mounts';
import type { StoredRef } from '../../db/refs';
import type { News } from '../operations/news';
import { tell, type Landing } from '../queue/round';
import { isTag, nameOfTag } from '../tags/pushed';
import { isBranch } from './rules';

interface Kinds {
  /** For each new protected branch: the root commit where it begins. */
  startRoots: Record<ByteString, Oid>;
  /** The branches that lose commits. */
  forced: ByteString[];
}

/** Stores the branches and tags that a push or an import has had accepted, and announces them. */
export async function saveRefs(landing: Landing, updates: RefUpdate[], kinds: Kinds): Promise<void> {
  const { tx, row } = landing;
  const deleted = updates.filter((one) => isTag(one) && one.newId === ZERO).map(({ ref }) => ref);
  const oldTags = deleted.length > 0 ? await findNamedRefs(tx, row.path, deleted) : [];
  const branches = updates
    .filter((one) => isBranch(one) && one.newId !== ZERO)
    .map(({ ref }) => ({
      ref,
      name: nameOfBranch(ref),
      owner: row.requester,
      startRoot: kinds.startRoots[ref] ?? null,
    }));
  await Promise.all([saveRefUpdates(tx, row.path, updates), saveBranches(tx, row.path, branches)]);
  for (const update of updates.filter(({ oldId, newId }) => oldId !== newId)) {
    tell(landing, isTag(update) ? tagNews(landing, update, oldTags) : branchNews(landing, update, kinds));
  }
}

function branchNews({ row }: Landing, { ref, oldId, newId }: RefUpdate, { startRoots, forced }: Kinds): News {
  const { path, operationId, requester: actor } = row;
  const type = newId === ZERO ? 'branch.deleted' : oldId === ZERO ? 'branch.created' : 'branch.updated';
  const ids = { oldId: oldId === ZERO ? null : oldId, newId: newId === ZERO ? null : newId };
  const data = { name: nameOfBranch(ref), ...ids, protected: ref in startRoots, forced: forced.includes(ref) };
  return { type, actor, path, operationId, data };
}

function tagNews({ row }: Landing, update: RefUpdate, oldTags: StoredRef[]): News {
  const { path, operationId, requester: actor } = row;
  const old = oldTags.find(({ name }) => name === update.ref);
  const { id, peeled } = old ?? { id: update.newId, peeled: update.peeled };
  const data = { name: nameOfTag(update), id, commit: peeled ?? id };
  return { type: old ? 'tag.deleted' : 'tag.created', actor, path, operationId, data };
}
