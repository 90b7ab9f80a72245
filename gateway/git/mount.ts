import { deny } from '../../core/access';
import { fingerprint, operationId } from '../../core/ids';
import { judgeRefNames, mountFor } from '../../core/mounts';
import { parsePushOptions } from '../../core/push';
import { isRefusal, type Refusal } from '../../core/refusal';
import { findMountsAround } from '../../db/mounts';
import { peelCommands } from '../../monorepo/mounts/check';
import { mountPushStands, type MountRequest } from '../../monorepo/mounts/refs';
import { recordOperation } from '../../monorepo/operations/record';
import { answerWith, storePack, type IncomingPush } from './incoming';

/** Any push to a path below `importDir`. */
export async function pushToMount(push: IncomingPush): Promise<Refusal | undefined> {
  const { repo, path, requester, commands } = push;
  const options = parsePushOptions(push.options, ['fence']);
  if (isRefusal(options)) return options;
  // The landing judges these again. Here they only save storing a pack in vain.
  const mount =
    deny(requester, 'push', path) ??
    judgeRefNames(commands) ??
    mountFor(path, await findMountsAround(repo.db, path), commands);
  if (isRefusal(mount)) return mount;

  const identity = ['attach', path, commands.map(({ ref, oldId, newId }) => `${ref} ${oldId} ${newId}`).sort()];
  const recorded = await storePack(push, 'history', async (db) => {
    const updates = await peelCommands(repo.store, commands);
    if (isRefusal(updates)) return updates;
    return recordOperation<MountRequest>(
      db,
      {
        operationId: operationId(repo.installationId, identity),
        fingerprint: fingerprint(...identity),
        kind: 'attach',
        path,
        requester: requester.name,
        request: { updates, fence: options.fence },
        pushedCommit: commands.find(({ ref }) => ref === mount.head)?.newId,
      },
      { waitSeconds: repo.settings.limits.waitSeconds, stands: (finished) => mountPushStands(db, finished) },
    );
  });
  return answerWith(push, recorded);
}
