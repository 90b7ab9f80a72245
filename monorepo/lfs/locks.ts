import { deny, type Requester } from '../../core/access';
import type { RepoPath } from '../../core/paths';
import { refusal, type Refusal } from '../../core/refusal';
import { appendAudit } from '../../db/journal';
import { deleteLfsLock, findLfsLocks, type LfsLock } from '../../db/lfs';
import { transaction } from '../../db/pool';
import type { Monorepo } from '../monorepo';

const LIST_LOCKS = 'To see all locks: git lfs locks';

export function lockedBy({ path, owner }: LfsLock, hint = LIST_LOCKS): Refusal {
  return refusal('LFS_LOCKED', `${path} is locked by ${owner}.`, hint);
}

/** Anyone may release a lock of their own. With `force`, an admin may break another's, which is audited. */
export async function releaseLock(
  { db }: Monorepo,
  requester: Requester,
  { directory, id, force }: { directory: RepoPath; id: number; force: boolean },
): Promise<LfsLock | Refusal> {
  const [lock] = await findLfsLocks(db, { directory, id, limit: 1 });
  if (!lock) return refusal('NOT_FOUND', `There is no lock ${id} in ${directory}.`, LIST_LOCKS);
  const { path, owner } = lock;
  const isTheirs = owner !== requester.name;
  if (isTheirs && !force) return lockedBy(lock, 'An admin can break the lock: git lfs unlock --force FILE');
  const denied = isTheirs && deny(requester, 'admin', path);
  if (denied) return denied;
  await transaction(db, async (tx) => {
    const broken = (await deleteLfsLock(tx, lock.id)) && isTheirs;
    if (broken) await appendAudit(tx, [{ actor: requester.name, action: 'lfs-lock.broken', path, detail: { owner } }]);
  });
  return lock;
}
