import { deny } from '../../core/access';
import { BOTH_MOVED, IMPORT_TOPIC } from '../../core/imports';
import { ZERO } from '../../core/oid';
import { parsePushOptions, type RefCommand } from '../../core/push';
import { isRefusal, refusal, type Refusal } from '../../core/refusal';
import { holdingOffGc } from '../../db/locks';
import { recordImportedRefs } from '../../monorepo/branches/import-check';
import { recordPublication } from '../../monorepo/proposals/submit';
import { answerWith, storePack, type IncomingPush } from './incoming';
import { followPublication } from './propose';

const NO_DELETION = refusal(
  'DELETE_REFUSED',
  'An import deletes nothing.',
  'To delete a tag: trunkline tag delete NAME',
);

/** `git push origin 'refs/tags/*:refs/import/tags/*' 'refs/heads/*:refs/import/heads/*'` */
export async function importRefs(push: IncomingPush): Promise<Refusal | undefined> {
  const { repo, path, requester, commands } = push;
  const options = parsePushOptions(push.options, []);
  const refused = isRefusal(options) ? options : deny(requester, 'admin', path);
  if (refused) return refused;
  if (commands.some(({ newId }) => newId === ZERO)) return NO_DELETION;
  return answerWith(push, await storePack(push, 'history', (db) => recordImportedRefs(repo, db, push)));
}

/** If an import was refused because the directory has moved on too, it proposes the source's tip, which is stored. */
export async function proposeIfDiverged(
  push: IncomingPush,
  { newId: head }: RefCommand,
  refused: Refusal | undefined,
  fence: number | undefined,
): Promise<Refusal | undefined> {
  if (refused?.code !== BOTH_MOVED.code) return refused;
  const { repo, path, requester, report } = push;
  report.say(`${path} has changed since it was last imported, so this proposes a merge.`);
  const request = { head, topic: IMPORT_TOPIC, fence };
  const recorded = await holdingOffGc(repo.uploadDb, (db) =>
    recordPublication(repo, db, requester.name, path, request),
  );
  return followPublication(push, recorded, {});
}
