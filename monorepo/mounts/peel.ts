import { BRANCHES, type RefUpdate } from '../../core/mount-rules';
import { ZERO, type Oid } from '../../core/oid';
import type { RefCommand } from '../../core/push-rules';
import { refusal, type Refusal } from '../../core/refusal';
import { printable } from '../../core/text';
import { readBody, targetOfTag } from '../../git/object';
import type { ObjectStore } from '../../git/store';
import { missingObject } from '../push/survey';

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
