import type { RepoPath } from '../../core/paths';
import { takeWriteLock } from '../../db/locks';
import { transaction } from '../../db/pool';
import { readControl } from '../../db/queue';
import { pageOfViews, readRoot, readRootMark } from '../../db/views';
import type { Monorepo } from '../monorepo';
import { expectedRoot, hardStop } from '../queue/hard-stop';
import type { Announce } from '../queue/settle';
import { buryStale } from '../views/stale';

/** Few enough that a landing barely notices the lock. */
const VIEWS_PER_LOCK = 50;

/** Checks I3 for every view, and gives those that it turned into tombstones. A root in doubt condemns no view. */
export async function auditViews(repo: Monorepo, signal: AbortSignal): Promise<RepoPath[]> {
  const repaired: RepoPath[] = [];
  for (let after: string | undefined = ''; after !== undefined; signal.throwIfAborted()) {
    const from: string = after;
    const batch = await transaction(repo.db, async (tx): Promise<{ last?: string; announce?: Announce }> => {
      const [, control, root, mark, views] = await Promise.all([
        takeWriteLock(tx),
        readControl(tx),
        readRoot(tx),
        readRootMark(tx),
        pageOfViews(tx, from, VIEWS_PER_LOCK),
      ]);
      if (control.hardStopped) return {};
      const expected = expectedRoot(root, mark, []);
      if (expected) return { announce: await hardStop(repo, tx, [], expected) };
      repaired.push(...(await buryStale(tx, repo.store, root.tree, views)).map(({ path }) => path));
      return { last: views.at(-1)?.path };
    });
    batch.announce?.();
    after = batch.last;
  }
  return repaired;
}
