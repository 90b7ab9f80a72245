import { z } from 'zod';
import { EVENTS_TOPIC, findWebhook, readEventMarks, registerWebhooks, setPosition } from '../../../db/events';
import { appendAudit } from '../../../db/journal';
import { transaction } from '../../../db/pool';
import type { Db } from '../../../db/sql';
import type { Receiver } from '../../../runtime/settings/events';
import { notFound } from '../../problem';
import { requireAdmin } from '../operator/admin';
import { pageSchema, route, type Route } from '../route';
import { requireKept } from './position';

const webhookSchema = z.object({
  name: z.string(),
  origin: z.string().describe('The address, less its path and credentials, which may be secret.'),
  types: z.array(z.string()).optional(),
  paths: z.array(z.string()).optional(),
  position: z.int().describe('The last event that was delivered or filtered out.'),
  behind: z.int().describe('Events after the position, wanted or not.'),
  missed: z.int().describe('Events that expired before their turn.'),
  failures: z.int().describe('Failed tries at the event after the position.'),
  lastError: z.string().nullable(),
  lastErrorAt: z.string().nullable(),
});

async function describe(db: Db, { name, url, types, paths }: Receiver): Promise<z.infer<typeof webhookSchema>> {
  // This gateway may have started before any worker that knows the receiver.
  await registerWebhooks(db, [name]);
  const state = await findWebhook(db, name);
  if (!state) throw new Error(`webhook ${name} is not registered`);
  return { name, origin: url.origin, types, paths, ...state, lastErrorAt: state.lastErrorAt?.toISOString() ?? null };
}

export const WEBHOOK_ROUTES: Route[] = [
  route({
    method: 'GET',
    path: '/webhooks',
    summary: "Show each receiver's position and last error",
    access: ['admin'],
    response: pageSchema(webhookSchema),
    async handle({ repo: { db, settings } }) {
      return { items: await Promise.all(settings.webhooks.map((receiver) => describe(db, receiver))), next: null };
    },
  }),
  route({
    method: 'PUT',
    path: '/webhooks/:name/position',
    summary: 'Move a receiver past an event that it refuses, or back to get events again',
    access: ['admin'],
    params: z.object({ name: z.string() }),
    body: z.strictObject({ position: z.int().min(0).describe('Delivery goes on with the event after this one.') }),
    response: webhookSchema,
    async handle({ repo, requester, params: { name }, body: { position } }) {
      const actor = requireAdmin(requester);
      const receiver = repo.settings.webhooks.find((webhook) => webhook.name === name);
      if (!receiver) throw notFound('The settings have no webhook of that name.', 'List them: GET /api/v1/webhooks');
      requireKept(position, await readEventMarks(repo.db), (at) => `The nearest position is ${at}.`);
      return transaction(repo.db, async (tx) => {
        const { position: from } = await describe(tx, receiver);
        await setPosition(tx, name, position);
        await appendAudit(tx, [{ actor, action: 'webhook.moved', detail: { name, from, position } }]);
        await repo.notifier.tellAll(tx, [EVENTS_TOPIC]);
        return describe(tx, receiver);
      });
    },
  }),
];
