import { z } from 'zod';
import { findActiveRows, readControl } from '../../../db/queue';
import type { Monorepo } from '../../../monorepo/monorepo';
import { clearHardStop, pauseOrResume } from '../../../monorepo/queue/control';
import { orProblem } from '../../problem';
import { route, type Route } from '../route';
import { requireAdmin } from './admin';

const queueSchema = z.object({
  paused: z.boolean(),
  hardStopped: z.boolean(),
  stopReason: z.string().nullable(),
  depth: z.int(),
  items: z.array(
    z.object({
      id: z.int(),
      position: z.int().describe('From 1.'),
      operationId: z.string(),
      kind: z.string(),
      state: z.enum(['queued', 'running']),
      path: z.string(),
      requester: z.string(),
      waitedSeconds: z.number(),
    }),
  ),
});

export type QueueDocument = z.output<typeof queueSchema>;

async function describeQueue({ db }: Monorepo): Promise<QueueDocument> {
  const [control, rows] = await Promise.all([readControl(db), findActiveRows(db)]);
  return { ...control, depth: rows.length, items: rows.map((row, index) => ({ ...row, position: index + 1 })) };
}

function pauseRoute(path: string, summary: string, paused: boolean): Route {
  return route({
    method: 'POST',
    path,
    summary,
    access: ['admin'],
    response: queueSchema,
    async handle({ repo, requester }) {
      await pauseOrResume(repo, requireAdmin(requester), paused);
      return describeQueue(repo);
    },
  });
}

export const QUEUE_ROUTES: Route[] = [
  route({
    method: 'GET',
    path: '/queue',
    summary: 'Show the queue, in the order in which it will land',
    access: 'read',
    response: queueSchema,
    handle: ({ repo }) => describeQueue(repo),
  }),
  pauseRoute('/queue/pause', 'Refuse newcomers, and let the queue drain', true),
  pauseRoute('/queue/resume', 'Admit newcomers again; this does not lift a hard stop', false),
  route({
    method: 'POST',
    path: '/queue/clear-hard-stop',
    summary: 'Accept the present root, repair the views that differ from it, and start the queue again',
    access: ['admin'],
    response: queueSchema.extend({ repaired: z.array(z.string()) }),
    async handle({ repo, requester }) {
      const { repaired } = orProblem(await clearHardStop(repo, requireAdmin(requester)));
      return { ...(await describeQueue(repo)), repaired };
    },
  }),
];
