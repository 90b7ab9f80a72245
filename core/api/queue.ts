import { z } from 'zod';
import { MISSING_KINDS } from '../policy/ruling';
import { timestamp, type Contracts } from './contract';

const queue = z.object({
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
  blocked: z
    .object({
      count: z.int(),
      waits: z.array(
        z.object({ kind: z.enum(MISSING_KINDS), count: z.int(), oldestId: z.int(), oldestSeconds: z.number() }),
      ),
    })
    .describe('Blocked proposals, which hold no place in the queue. Each counts once for each kind that it lacks.'),
});

const landings = z.object({
  landed: z.int().describe('Pushes and proposals.'),
  medianSeconds: z.number().nullable().describe('From asking to landing, with any wait for reviews and checks.'),
  p95Seconds: z.number().nullable(),
});

export const QUEUE_API = {
  'GET /queue': {
    summary: 'Show the queue, in the order in which it will land',
    access: 'read',
    scope: 'filtered',
    response: queue,
  },
  'GET /queue/activity': {
    summary: "Count the last hour's landings, and how long they waited, minute by minute",
    access: 'read',
    scope: 'root',
    response: z.object({
      hour: landings,
      minutes: z.array(landings.extend({ start: timestamp })).describe('Oldest first. The last is not over yet.'),
    }),
  },
  'POST /queue/pause': {
    summary: 'Refuse newcomers, and let the queue drain',
    access: ['admin'],
    scope: 'root',
    response: queue,
  },
  'POST /queue/resume': {
    summary: 'Admit newcomers again; this does not lift a hard stop',
    access: ['admin'],
    scope: 'root',
    response: queue,
  },
  'POST /queue/clear-hard-stop': {
    summary: 'Accept the present root, repair the views that differ from it, and start the queue again',
    access: ['admin'],
    scope: 'root',
    response: queue.extend({ repaired: z.array(z.string()) }),
  },
} satisfies Contracts;
