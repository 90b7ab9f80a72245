import { foldersOf, judgeUpdates, type RefUpdate } from '../../core/mount-rules';
import { ZERO, type Oid } from '../../core/oid';
import { fingerprint } from '../../core/operation-id';
import type { RepoPath } from '../../core/paths';
import type { Refusal } from '../../core/refusal';
import { printable, type ByteString } from '../../core/text';
import type { OutboxEvent } from '../../db/journal';
import { findMount, findNamedRefs } from '../../db/mounts';
import type { Operation } from '../../db/operations';
import { findRefs } from '../../db/refs';
import type { Db } from '../../db/sql';
import type { RefList } from '../../git/refs';
import type { Monorepo } from '../monorepo';

export interface MountRequest {
  /** They take effect together or not at all. GC keeps their new ids while the operation is unfinished. */
  updates: RefUpdate[];
  /** The fencing token of a lease. */
  fence?: number;
}

export type MountPush = Operation<MountRequest>;

/** The refs of the repository mounted at exactly this path, if there is one. */
export async function mountedRefs(
  { db }: Monorepo,
  path: RepoPath,
  prefixes?: ByteString[],
): Promise<RefList | undefined> {
  const mount = await findMount(db, path);
  return mount && { head: mount.head, refs: await findRefs(db, path, prefixes && [...prefixes, mount.head]) };
}

async function idsOf(
  db: Db,
  path: RepoPath,
  names: ByteString[],
  prefixes: ByteString[],
): Promise<Map<ByteString, Oid>> {
  const found = await Promise.all([findNamedRefs(db, path, names), findRefs(db, path, prefixes)]);
  return new Map(found.flat().map(({ name, id }) => [name, id]));
}

/** The compare half of the CAS. It is sound only under the write lock. */
export async function compareRefs(db: Db, { path, request: { updates } }: MountPush): Promise<Refusal | undefined> {
  const names = updates.flatMap(({ ref }) => [ref, ...foldersOf(ref)]);
  const inside = updates.map(({ ref }) => `${ref}/`);
  return judgeUpdates(await idsOf(db, path, names, inside), updates);
}

/** A recorded success answers a repeat only while the refs are where it left them: they can be forced back. */
export async function mountPushStands(db: Db, { state, path, request: { updates } }: MountPush): Promise<boolean> {
  if (state !== 'done') return false;
  const present = await idsOf(
    db,
    path,
    updates.map(({ ref }) => ref),
    [],
  );
  return updates.every(({ ref, newId }) => (present.get(ref) ?? ZERO) === newId);
}

export function refsEvent({ operationId, attempt, requester, path, request }: MountPush): OutboxEvent {
  const orNull = (id: Oid): Oid | null => (id === ZERO ? null : id);
  const refs = request.updates.map(({ ref, oldId, newId }) => ({
    ref: printable(ref),
    oldId: orNull(oldId),
    newId: orNull(newId),
  }));
  const type = 'mount.refs';
  return {
    id: fingerprint(type, operationId, attempt).slice(0, 32),
    type,
    data: { operationId, requester, path, refs },
  };
}
