import type { Change } from '../../core/contracts/queue';
import { mountFor } from '../../core/mount-rules';
import { EMPTY_TREE, ZERO } from '../../core/oid';
import { isRefusal, type Refusal } from '../../core/refusal';
import { findMountsAround } from '../../db/mounts';
import { findRefs } from '../../db/refs';
import { readCommit } from '../../git/commit';
import { checkConnected } from '../import/check';
import type { Monorepo } from '../monorepo';
import { surveyOffer } from '../push/survey';
import type { MountPush } from './refs';

/** The refs stay in the operation's record: a mirror can have more than a workflow's payload holds. */
export interface MountChange extends Change {
  type: 'mount';
  /** Whether it moves the default branch, and so the root. */
  needsQueue: boolean;
}

/** B0 for a push to a mount: whatever its refs reach is stored, and what would enter the root is within the limits. */
export async function checkMount(
  { db, store }: Monorepo,
  push: MountPush,
  signal: AbortSignal,
): Promise<MountChange | Refusal> {
  const {
    path,
    request: { updates },
  } = push;
  const mount = mountFor(path, await findMountsAround(db, path), updates);
  if (isRefusal(mount)) return mount;
  const whole = await findRefs(db, path);
  const tips = updates.map(({ newId }) => newId).filter((id) => id !== ZERO);
  const broken = await checkConnected(
    store,
    tips,
    whole.map(({ id }) => id),
    signal,
  );
  const tip = updates.find(({ ref }) => ref === mount.head)?.newId;
  if (broken) return broken;
  if (!tip) return { type: 'mount', needsQueue: false };

  const oldTip = whole.find(({ name }) => name === mount.head)?.id;
  const before = oldTip ? (await readCommit(store, oldTip)).tree : EMPTY_TREE;
  const after = (await readCommit(store, tip)).tree;
  return (await surveyOffer(store, { path, before, after, anySymlink: true })) ?? { type: 'mount', needsQueue: true };
}
