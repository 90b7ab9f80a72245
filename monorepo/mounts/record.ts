import { deny, type Requester } from '../../core/access';
import { judgeRefNames, mountFor, type Mount } from '../../core/mounts';
import type { RepoPath } from '../../core/paths';
import type { RefCommand } from '../../core/push';
import { isRefusal, type Refusal } from '../../core/refusal';
import { findMountsAround } from '../../db/mounts';
import type { Db } from '../../db/sql';
import type { Monorepo } from '../monorepo';
import { recordOperation, type Recorded } from '../operations/record';
import { pushIdentity } from '../operations/requests';
import { peelCommands } from './check';
import { mountPushStands, type MountRequest } from './refs';

export interface RefsPushed {
  path: RepoPath;
  requester: Requester;
  commands: RefCommand[];
}

/** Finds the mount that a push is for. The landing judges all this again: here it only saves storing a pack in vain. */
export async function findPushedMount(
  { db }: Monorepo,
  { path, requester, commands }: RefsPushed,
): Promise<Mount | Refusal> {
  const refused = deny(requester, 'push', path) ?? judgeRefNames(commands);
  return refused ?? mountFor(path, await findMountsAround(db, path), commands);
}

/** `db` holds off GC, and the pack is stored. */
export async function recordMountPush(
  repo: Monorepo,
  db: Db,
  { path, requester, commands }: RefsPushed,
  mount: Mount,
  fence: number | undefined,
): Promise<Recorded | Refusal> {
  const updates = await peelCommands(repo.store, commands);
  if (isRefusal(updates)) return updates;
  const moves = commands.map(({ ref, oldId, newId }) => `${ref} ${oldId} ${newId}`).sort();
  const pushedCommit = commands.find(({ ref }) => ref === mount.head)?.newId;
  return recordOperation<MountRequest>(
    db,
    { ...pushIdentity(repo, requester.name, 'attach', path, moves), path, request: { updates, fence }, pushedCommit },
    { waitSeconds: repo.settings.limits.waitSeconds, stands: (finished) => mountPushStands(db, finished) },
  );
}
