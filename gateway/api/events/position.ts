import { refusal } from '../../../core/refusal';
import type { EventMarks } from '../../../db/events';
import { Problem } from '../../problem';

/** Refuses a position from which not every later event can be given. `hint` says how to use the nearest that can. */
export function requireKept(position: number, { numbered, expired }: EventMarks, hint: (at: number) => string): void {
  if (position < expired) {
    const message = `Events up to number ${expired} have expired (events.retentionSeconds).`;
    throw new Problem(refusal('EVENTS_EXPIRED', message, hint(expired)));
  }
  if (position > numbered) {
    const message = `There is no event ${position}: the newest is ${numbered}. The server may have been restored from a backup.`;
    throw new Problem(refusal('EVENT_UNKNOWN', message, hint(numbered)));
  }
}
