import { BRANCHES, mountFor, type RefUpdate } from '../../core/mounts';
import { EMPTY_TREE, ZERO, type Oid } from '../../core/oid';
import type { RefCommand } from '../../core/push';
import type { MountChange } from '../../core/queue';
import { isRefusal, refusal, type Refusal } from '../../core/refusal';
import { printable } from '../../core/text';
import { findMountsAround } from '../../db/mounts';
import { findRefs } from '../../db/refs';
import { readCommit } from '../../git/commit';
import { readBody, targetOfTag } from '../../git/object';
import type { ObjectStore } from '../../git/store';
import type { Monorepo } from '../monorepo';
import { studyReplacement } from '../policy/study';
import { inspectHistory } from '../push/inspect';
import { checkConnected, missingObject, surveyChange } from '../push/survey';
import type { MountPush } from './refs';

/** Checks a push to a mount: all that its refs reach is stored, and what would enter the root is within the limits. */
export async function checkMount(repo: Monorepo, push: MountPush, signal: AbortSignal): Promise<MountChange | Refusal> {
  const { db, store } = repo;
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
  const refused = await surveyChange(store, { path, before, after, anySymlink: true });
  if (refused) return refused;
  await studyReplacement(repo, { path, after, commits: [] }, signal);
  return { type: 'mount', needsQueue: true, warnings: await inspectHistory(repo, { path, before, after }) };
}

/** Checks that each new id is stored and suits its ref, and finds what each annotated tag points at. */
export async function peelCommands(store: ObjectStore, commands: RefCommand[]): Promise<RefUpdate[] | Refusal> {
  const updates: RefUpdate[] = [];
  const found = await store.info(commands.map(({ newId }) => newId));
  for (const [index, command] of commands.entries()) {
    const { ref, newId } = command;
    let type = found[index]?.type;
    if (type && type !== 'commit' && ref.startsWith(BRANCHES)) {
      return refusal(
        'INVALID_REF',
        `${printable(ref)} must name a commit, and ${newId} is a ${type}.`,
        'Push a commit.',
      );
    }
    let peeled: Oid | undefined;
    while (type === 'tag') {
      peeled = targetOfTag(await readBody(store, peeled ?? newId, 'tag'));
      type = (await store.info([peeled]))[0]?.type;
    }
    if (!type && newId !== ZERO) return missingObject(`object ${peeled ?? newId} is missing`);
    updates.push({ ...command, peeled });
  }
  return updates;
}
