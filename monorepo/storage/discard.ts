import { renameSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { transaction } from '../../db/pool';
import type { Tx } from '../../db/sql';
import { excludeWriters, isGcHeldOff } from '../../db/storage';
import { strandedPackFiles } from '../../git/storage/leftovers';
import { failpoint } from '../../runtime/failpoints';
import { hasCode } from '../../runtime/files';
import { histogram } from '../../runtime/metrics';
import type { Monorepo } from '../monorepo';

const pauseTime = histogram('upkeep_pause_seconds', 'How long GC or repacking held up pushes');

const LONGEST_LOCK_WAIT_MS = 1000;
const LOCK_NOT_AVAILABLE = '55P03';

/** A file to delete or, given `to`, to rename. */
export interface Removal {
  path: string;
  to?: string;
}

/**
 * Removes the files that `choose` names, while nothing can be stored and no ref can move. False if it could not get
 * that quickly, or if `choose` gave up; nothing is removed then.
 */
export async function tryDiscard(repo: Monorepo, choose: (tx: Tx) => Promise<Removal[] | undefined>): Promise<boolean> {
  // Asking for the lock would stop new pushes, in vain.
  if (await isGcHeldOff(repo.db, LONGEST_LOCK_WAIT_MS)) return false;
  return repo.store.withScratch(async (trash) => {
    const moved: Required<Removal>[] = [];
    const endPause = pauseTime.startTimer();
    try {
      return await transaction(repo.db, async (tx) => {
        await excludeWriters(tx, LONGEST_LOCK_WAIT_MS);
        const removals = await choose(tx);
        await failpoint('discard.chosen');
        for (const { path, to = join(trash, String(moved.length)) } of removals ?? []) {
          renameSync(path, to);
          moved.push({ path, to });
        }
        await failpoint('discard.moved');
        return removals !== undefined;
      });
    } catch (error) {
      // Only the commit proves that the locks were held throughout: a process that stalls loses them unawares.
      for (const { path, to } of moved) renameSync(to, path);
      if (hasCode(error, LOCK_NOT_AVAILABLE)) return false;
      throw error;
    } finally {
      endPause();
      await rm(trash, { recursive: true });
    }
  });
}

/** Deletes retired packs. Any that it cannot delete now, the next repacking will. */
export async function discardStrandedPacks(repo: Monorepo): Promise<void> {
  if (strandedPackFiles(repo.store).length === 0) return;
  // A push may be installing a pack of the same name, so look again under the locks.
  await tryDiscard(repo, () => Promise.resolve(strandedPackFiles(repo.store).map((path) => ({ path }))));
}
