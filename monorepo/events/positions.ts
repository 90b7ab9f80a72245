import type { Shape } from '../../core/api';
import { refusal, type Refusal } from '../../core/refusal';
import {
  EVENTS_TOPIC,
  findWebhook,
  readEventMarks,
  registerWebhooks,
  setPosition,
  type EventMarks,
} from '../../db/events';
import { appendAudit } from '../../db/journal';
import { transaction } from '../../db/pool';
import type { Db, Tx } from '../../db/sql';
import type { Receiver } from '../../runtime/settings/events';
import type { Monorepo } from '../monorepo';

type WebhookReport = Shape<'PUT /webhooks/:name/position', 'response', 'input'>;

/** Refuses a position from which not every later event can be given. `hint` says how to use the nearest that can. */
export function judgePosition(position: number, marks: EventMarks, hint: (at: number) => string): Refusal | undefined {
  const { numbered, expired } = marks;
  if (position < expired) {
    const message = `Events up to number ${expired} have expired (events.retentionSeconds).`;
    return refusal('EVENTS_EXPIRED', message, hint(expired));
  }
  const message = `There is no event ${position}: the newest is ${numbered}. The server may have been restored from a backup.`;
  return position > numbered ? refusal('EVENT_UNKNOWN', message, hint(numbered)) : undefined;
}

export async function describeWebhook(db: Db, { name, url, types, paths }: Receiver): Promise<WebhookReport> {
  // This gateway may have started before any worker that knows the receiver.
  await registerWebhooks(db, [name]);
  const state = await findWebhook(db, name);
  if (!state) throw new Error(`webhook ${name} is not registered`);
  return { name, origin: url.origin, types, paths, ...state };
}

/** Has a receiver's deliveries go on with the event after `position`. */
export function moveWebhook(
  repo: Monorepo,
  actor: string,
  name: string,
  position: number,
): Promise<WebhookReport | Refusal> {
  return changeWebhook(repo, name, async (tx, { position: from }) => {
    const refused = judgePosition(position, await readEventMarks(tx), (at) => `The nearest position is ${at}.`);
    if (refused) return refused;
    await setPosition(tx, name, position);
    await appendAudit(tx, [{ actor, action: 'webhook.moved', detail: { name, from, position } }]);
    return undefined;
  });
}

/** Has a receiver's deliveries go on from where they are, though it answered 410 or asked for a pause. */
export function resumeWebhook(repo: Monorepo, actor: string, name: string): Promise<WebhookReport | Refusal> {
  return changeWebhook(repo, name, async (tx, { position }) => {
    await setPosition(tx, name, undefined);
    await appendAudit(tx, [{ actor, action: 'webhook.resumed', detail: { name, position } }]);
    return undefined;
  });
}

async function changeWebhook(
  repo: Monorepo,
  name: string,
  change: (tx: Tx, before: WebhookReport) => Promise<Refusal | undefined>,
): Promise<WebhookReport | Refusal> {
  const receiver = repo.settings.webhooks.find((webhook) => webhook.name === name);
  if (!receiver)
    return refusal('NOT_FOUND', 'The settings have no webhook of that name.', 'List them: trunkline webhook list');
  return transaction(repo.db, async (tx) => {
    const refused = await change(tx, await describeWebhook(tx, receiver));
    if (refused) return refused;
    await repo.notifier.tellAll(tx, [EVENTS_TOPIC]);
    return describeWebhook(tx, receiver);
  });
}
