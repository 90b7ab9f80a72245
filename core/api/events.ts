import { z } from 'zod';
import { TYPE_PATTERN, TYPE_PATTERN_HELP } from '../events';
import { pageSchema, timestamp, type Contracts } from './contract';

export const EVENT_NUMBER = /^\d{1,15}$/;

const oneOrMore = (item: z.ZodString): z.ZodOptional<z.ZodType<string[], string | string[]>> =>
  z.preprocess((given: string | string[]) => [given].flat(), z.array(item)).optional();

const webhook = z.object({
  name: z.string(),
  origin: z.string().describe('The address, less its path and credentials, which may be secret.'),
  types: z.array(z.string()).optional(),
  paths: z.array(z.string()).optional(),
  position: z.int().describe('The last event that was delivered or filtered out.'),
  behind: z.int().describe('Events after the position, wanted or not.'),
  missed: z.int().describe('Events that expired before their turn.'),
  failures: z.int().describe('Failed tries at the event after the position.'),
  lastError: z.string().nullable(),
  lastErrorAt: timestamp.nullable(),
  stopped: z.boolean().describe('It answered 410 Gone, and gets nothing until it is resumed or moved.'),
  retryAfterSeconds: z.number().describe('What is left of the pause that it asked for with Retry-After.'),
});

const mirror = z.object({
  name: z.string(),
  path: z.string(),
  url: z.string(),
  behind: z.int().describe('Refs that have moved since it last pushed them.'),
  lagSeconds: z.number().describe('The age of the oldest change that the remote lacks.'),
  failures: z.int().describe('Tries that have failed in a row.'),
  lastError: z.string().nullable(),
  lastErrorAt: timestamp.nullable(),
});

export const EVENTS_API = {
  'GET /events': {
    summary: 'Follow events as server-sent events, from now or from the Last-Event-ID header',
    access: 'read',
    scope: 'filtered',
    query: z.strictObject({
      after: z
        .string()
        .regex(EVENT_NUMBER, "takes an event's number")
        .optional()
        .describe('Last-Event-ID wins over it.'),
      type: oneOrMore(z.string().regex(TYPE_PATTERN, TYPE_PATTERN_HELP)),
      path: oneOrMore(z.string()),
    }),
    response: 'text/event-stream',
  },
  'GET /mirrors': {
    summary: "Show each mirror's lag and last error",
    access: ['admin'],
    scope: 'root',
    response: pageSchema(mirror),
  },
  'GET /webhooks': {
    summary: "Show each receiver's position and last error",
    access: ['admin'],
    scope: 'root',
    response: pageSchema(webhook),
  },
  'PUT /webhooks/:name/position': {
    summary: 'Move a receiver past an event that it refuses, or back to get events again',
    access: ['admin'],
    scope: 'root',
    body: z.strictObject({ position: z.int().min(0).describe('Delivery goes on with the event after this one.') }),
    response: webhook,
  },
  'POST /webhooks/:name/resume': {
    summary: 'Deliver again to a receiver that answered 410, or asked for a pause',
    access: ['admin'],
    scope: 'root',
    response: webhook,
  },
} satisfies Contracts;
