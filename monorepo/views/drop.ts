import type { RepoPath } from '../../core/paths';
import { appendAudit } from '../../db/journal';
import { takeWriteLock } from '../../db/locks';
import { transaction } from '../../db/pool';
import { deleteTombstone } from '../../db/view-upkeep';
import type { View } from '../../db/views';
import type { Monorepo } from '../monorepo';

/** Lets a directory start a new history. Gives the tombstone that was there, if there was one. */
export function dropTombstone({ db }: Monorepo, path: RepoPath, actor: string): Promise<View | undefined> {
  return transaction(db, async (tx) => {
    await takeWriteLock(tx);
    const dropped = await deleteTombstone(tx, path);
    if (dropped)
      await appendAudit(tx, [{ actor, action: 'tombstone.dropped', path, detail: { commit: dropped.commit } }]);
    return dropped;
  });
}
