import { isOid } from '../../core/oid';
import { ROOT, type RepoPath } from '../../core/paths';
import { failed, refusal, type Refusal } from '../../core/refusal';
import { appendAudit, SERVER_ACTOR } from '../../db/journal';
import { takeWriteLock } from '../../db/locks';
import { TOPICS } from '../../db/notifier';
import { transaction } from '../../db/pool';
import {
  findParkedHead,
  findRunningRound,
  lockControl,
  putRoundBack,
  setHardStop,
  setPaused,
  type Row,
} from '../../db/queue';
import type { Tx } from '../../db/sql';
import { pageOfViews, readRoot, readRootMark, saveMoves, swapRoot, type Tip } from '../../db/views';
import { readCommit } from '../../git/commit';
import { counter } from '../../runtime/metrics';
import type { Monorepo } from '../monorepo';
import { wakeWorkflows } from '../operations/conclude';
import { buryStale } from '../views/repair';
import { settleRows, type Announce } from './settle';

const casFailures = counter('cas_failures_total', 'Times the root was found changed from outside the queue');
const VIEWS_PER_PAGE = 1000;

const BYPASS = refusal(
  'QUEUE_BYPASS_DETECTED',
  'The root was changed from outside the queue, so the queue has stopped.',
  'An admin must find the cause, then run: trunkline queue clear-hard-stop',
);

function sameTip(a: Tip, b: Tip): boolean {
  return a.commit === b.commit && a.tree === b.tree;
}

/** Detects a root that was moved from outside the queue (I5), and gives what it should have been. */
export function expectedRoot(root: Tip, mark: Tip, [row]: Row[]): Tip | undefined {
  const claimed = row ? { commit: row.rootCommit, tree: row.rootTree } : mark;
  return [mark, claimed].find((expected) => !sameTip(expected, root));
}

/** Stops the queue and fails the rows of the round that noticed. It is never retried. The caller holds the write lock. */
export async function hardStop(repo: Monorepo, tx: Tx, rows: Row[], expected: Tip): Promise<Announce> {
  const found = await readRoot(tx);
  const show = ({ commit, tree }: Tip): string => `commit ${commit} with tree ${tree}`;
  const reason = `The root should have been ${show(expected)}, and is ${show(found)}.`;
  await setHardStop(tx, reason);
  const announce = await settleRows(
    repo,
    tx,
    rows.map((row) => ({ row, outcome: failed(BYPASS) })),
    { audit: [{ actor: SERVER_ACTOR, action: 'queue.hard-stopped', detail: { reason } }] },
  );
  return () => {
    casFailures.inc();
    repo.log.error({ reason }, 'the queue has stopped: the root was changed from outside it');
    announce();
  };
}

/** Accepts the present root, repairs the views that do not match it, and starts the queue again. */
export async function clearHardStop(repo: Monorepo, actor: string): Promise<{ repaired: RepoPath[] } | Refusal> {
  const result = await transaction(repo.db, async (tx) => {
    await takeWriteLock(tx);
    const [control, root, mark] = await Promise.all([lockControl(tx), readRoot(tx), readRootMark(tx)]);
    const repaired: RepoPath[] = [];
    if (!control.hardStopped) return { repaired };
    if (!(await isWhole(repo, root))) return unusableRoot(mark);
    await swapRoot(tx, root, root);
    if (!sameTip(root, mark)) await saveMoves(tx, [{ path: ROOT, from: mark, to: root, reason: 'accepted' }]);
    for (let views = await pageOfViews(tx, '', VIEWS_PER_PAGE); views.length > 0;) {
      repaired.push(...(await buryStale(tx, repo.store, root.tree, views)).map(({ path }) => path));
      views = await pageOfViews(tx, views.at(-1)?.path ?? '', VIEWS_PER_PAGE);
    }
    // A round that was claimed before the stop recorded the old root, and would stop the queue again.
    const running = await findRunningRound(tx);
    if (running) await putRoundBack(tx, running.round);
    await setHardStop(tx, null);
    await appendAudit(tx, [{ actor, action: 'queue.hard-stop-cleared', detail: { rootCommit: root.commit } }]);
    await repo.notifier.tellAll(tx, [TOPICS.round]);
    return { repaired };
  });
  wakeWorkflows(repo, await findParkedHead(repo.db));
  return result;
}

async function isWhole({ store }: Monorepo, { commit, tree }: Tip): Promise<boolean> {
  if (!isOid(commit) || !isOid(tree)) return false;
  const [commitInfo, treeInfo] = await store.info([commit, tree]);
  return commitInfo?.type === 'commit' && treeInfo !== undefined && (await readCommit(store, commit)).tree === tree;
}

function unusableRoot(mark: Tip): Refusal {
  return refusal(
    'ROOT_UNUSABLE',
    "The root's row does not name a stored commit and that commit's tree, so it cannot be accepted.",
    `Put it back first: UPDATE views SET commit = '${mark.commit}', tree = '${mark.tree}' WHERE path = '/'`,
  );
}

/** A paused queue refuses newcomers and drains. Neither direction touches a hard stop. */
export function pauseOrResume({ db }: Monorepo, actor: string, paused: boolean): Promise<void> {
  return transaction(db, async (tx) => {
    if ((await lockControl(tx)).paused === paused) return;
    await setPaused(tx, paused);
    await appendAudit(tx, [{ actor, action: paused ? 'queue.paused' : 'queue.resumed' }]);
  });
}
