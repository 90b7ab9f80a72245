import { deny, tokenRevoked } from '../../core/access';
import type { OutboxEvent } from '../../core/events';
import { fingerprint } from '../../core/ids';
import { foldersOf, judgeUpdates, type RefUpdate } from '../../core/mounts';
import { ZERO, type Oid } from '../../core/oid';
import type { Attempt, Verdict } from '../../core/operations';
import type { RepoPath } from '../../core/paths';
import { refusal, type Refusal } from '../../core/refusal';
import { printable, type ByteString } from '../../core/text';
import { appendAudit, appendEvents } from '../../db/journal';
import { takeWriteLock } from '../../db/locks';
import { deleteMount, findMount, findNamedRefs, saveRefUpdates } from '../../db/mounts';
import { TOPICS } from '../../db/notifier';
import { readAttempt, saveVerdicts, type Operation } from '../../db/operations';
import { transaction } from '../../db/pool';
import { findRefs } from '../../db/refs';
import type { Db, Tx } from '../../db/sql';
import { findValidTokens } from '../../db/tokens';
import { failpoint } from '../../runtime/failpoints';
import type { Monorepo } from '../monorepo';
import { auditOf, reportVerdict } from '../operations/conclude';

export interface MountRequest {
  /** They take effect together or not at all. GC keeps their new ids while the operation is unfinished. */
  updates: RefUpdate[];
  /** The fencing token of a lease. */
  fence?: number;
}

export type MountPush = Operation<MountRequest>;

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

/** Moves refs that the root does not show. It takes no place in the queue: a plain CAS, committed with its verdict. */
export async function swapRefs(repo: Monorepo, attempt: Attempt): Promise<Verdict> {
  await failpoint('swapRefs.before');
  const push = await readAttempt<MountRequest>(repo.db, attempt);
  if (push.verdict) return push.verdict;
  const topics = [push.operationId, TOPICS.outbox];
  const verdict = await transaction(repo.db, async (tx) => {
    await takeWriteLock(tx);
    const refused = await judge(tx, push);
    const verdict: Verdict = refused ? { state: 'failed', refusal: refused } : { state: 'done' };
    if ((await saveVerdicts(tx, [{ ...attempt, verdict }])) === 0) return undefined;
    if (!refused)
      await Promise.all([saveRefUpdates(tx, push.path, push.request.updates), appendEvents(tx, [refsEvent(push)])]);
    await Promise.all([appendAudit(tx, [auditOf(push, verdict)]), repo.notifier.tellOthers(tx, topics)]);
    return verdict;
  });
  // A cancellation, the deadline or another run of this step gave the verdict first.
  if (!verdict) return swapRefs(repo, attempt);
  await failpoint('swapRefs.after');
  repo.notifier.tellHere(topics);
  reportVerdict(repo, push, verdict);
  return verdict;
}

async function judge(tx: Tx, push: MountPush): Promise<Refusal | undefined> {
  const { path, request } = push;
  const [[requester], mount] = await Promise.all([findValidTokens(tx, [push.requester]), findMount(tx, path)]);
  if (!requester) return tokenRevoked(push.requester);
  if (!mount || request.updates.some(({ ref }) => ref === mount.head)) {
    return refusal('STALE_REF', `${path} was unmounted while your push waited.`, 'See what is there now: git fetch');
  }
  return deny(requester, 'push', path) ?? compareRefs(tx, push);
}

/** Discards a mount's refs, and gives them. Its files stay in the root, as an ordinary directory. */
export function unmount({ db }: Monorepo, path: RepoPath, actor: string): Promise<{ ref: string; id: Oid }[]> {
  return transaction(db, async (tx) => {
    await takeWriteLock(tx);
    const refs = (await deleteMount(tx, path)).map(({ name, id }) => ({ ref: printable(name), id }));
    if (refs.length > 0) await appendAudit(tx, [{ actor, action: 'mount.removed', path, detail: { refs } }]);
    return refs;
  });
}
