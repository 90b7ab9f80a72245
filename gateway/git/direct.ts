import { deny } from '../../core/access';
import { fingerprint, operationId } from '../../core/ids';
import { parsePushOptions, rootPush, type RefCommand } from '../../core/push';
import type { ImportRequest, PushRequest } from '../../core/queue';
import { isRefusal, type Refusal } from '../../core/refusal';
import type { Strictness } from '../../git/ingest';
import { recordOperation } from '../../monorepo/operations/record';
import { landingStands } from '../../monorepo/push/check';
import { answerWith, storePack, type IncomingPush } from './incoming';

/** `git push origin main` */
export async function pushToMain(push: IncomingPush, command: RefCommand): Promise<Refusal | undefined> {
  const options = parsePushOptions(push.options, ['fence']);
  if (isRefusal(options)) return options;
  const request: PushRequest = { oldId: command.oldId, newId: command.newId, fence: options.fence };
  const refused = rootPush(push.path) ?? deny(push.requester, 'push', push.path);
  return refused ?? submit(push, 'push', 'strict', command, request);
}

/** `git push origin HEAD:refs/import/main` */
export async function pushImport(push: IncomingPush, command: RefCommand): Promise<Refusal | undefined> {
  const options = parsePushOptions(push.options, ['fence']);
  if (isRefusal(options)) return options;
  const request: ImportRequest = { tip: command.newId, fence: options.fence };
  return deny(push.requester, 'admin', push.path) ?? submit(push, 'import', 'history', command, request);
}

async function submit(
  push: IncomingPush,
  kind: 'push' | 'import',
  strictness: Strictness,
  { oldId, newId }: RefCommand,
  request: object,
): Promise<Refusal | undefined> {
  const { repo, path, requester } = push;
  const identity = [kind, path, oldId, newId];
  const operation = {
    operationId: operationId(repo.installationId, identity),
    fingerprint: fingerprint(...identity),
    kind,
    path,
    requester: requester.name,
    request,
    pushedCommit: newId,
  };
  const { waitSeconds } = repo.settings.limits;
  const recorded = await storePack(push, strictness, (db) =>
    recordOperation(db, operation, { waitSeconds, stands: (finished) => landingStands(repo, db, finished) }),
  );
  return answerWith(push, recorded);
}
