import type { RepoPath } from '../../core/paths';
import { appendAudit, SERVER_ACTOR } from '../../db/journal';
import { takeWriteLock } from '../../db/locks';
import { transaction } from '../../db/pool';
import { readControl } from '../../db/queue';
import type { Tx } from '../../db/sql';
import { lockIdleViews, pageOfViews, readRoot, readRootMark, saveMoves, type View } from '../../db/views';
import { failpoint } from '../../runtime/failpoints';
import type { Monorepo } from '../monorepo';
import { expectedRoot, hardStop } from '../queue/control';
import type { Announce } from '../queue/settle';
import { buryStale } from '../views/repair';

/** Few enough that a landing barely notices the lock. */
const VIEWS_PER_LOCK = 50;

/** Makes a tombstone of each view that does not match the root (I3), unless the root itself is suspect. */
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

/** Turns idle views into tombstones, which cost a landing nothing. Gives how many. */
export async function expireViews({ db, settings }: Monorepo, signal: AbortSignal): Promise<number> {
  let count = 0;
  for (let after: string | undefined = ''; after !== undefined; signal.throwIfAborted()) {
    const from: string = after;
    await failpoint('expireViews.before');
    const buried = await transaction(db, (tx) => buryIdle(tx, settings.views.idleSeconds, from));
    await failpoint('expireViews.after');
    count += buried.length;
    after = buried[VIEWS_PER_LOCK - 1]?.path;
  }
  return count;
}

async function buryIdle(tx: Tx, idleSeconds: number, after: string): Promise<View[]> {
  await takeWriteLock(tx);
  const idle = await lockIdleViews(tx, idleSeconds, after, VIEWS_PER_LOCK);
  await saveMoves(
    tx,
    idle.map((view) => ({ path: view.path, from: view, reason: 'idle' })),
  );
  await appendAudit(
    tx,
    idle.map(({ path, commit }) => ({ actor: SERVER_ACTOR, action: 'view.expired', path, detail: { commit } })),
  );
  return idle;
}
