import type { Refusal } from '../../core/refusal';
import { unknownRef } from '../../core/push-rules';
import type { IncomingPush } from './incoming';

/** Any push to a path below `importDir`. */
export function pushToMount(push: IncomingPush): Promise<Refusal | undefined> {
  return Promise.resolve(unknownRef(push.commands[0]?.ref ?? ''));
}
