import { z } from 'zod';
import { FINDING_CODES } from '../health';
import type { Contracts } from './contract';

const finding = z.object({
  code: z.enum(FINDING_CODES),
  message: z.string(),
  path: z.string().optional(),
  object: z.string().optional(),
});

export const HEALTH_API = {
  'GET /openapi.json': { summary: 'Describe this API', access: 'public', scope: 'none', response: 'application/json' },
  'GET /signing-key': {
    summary: "Get the OpenPGP key that verifies the server's commits",
    access: 'public',
    scope: 'none',
    response: 'text/plain',
  },
  'GET /diagnosis': {
    summary: 'Say what, if anything, keeps pushes from landing',
    access: 'token',
    scope: 'root',
    response: z.object({
      version: z.string(),
      checks: z.array(z.object({ name: z.string(), ok: z.boolean(), detail: z.string(), hint: z.string().optional() })),
    }),
  },
  'POST /verify': {
    summary: 'Check every object, view, ref and reflog, while pushes go on',
    access: ['admin'],
    scope: 'root',
    response: z.object({
      ok: z.boolean(),
      problems: z.array(finding),
      checked: z.object({ views: z.int(), tombstones: z.int(), refs: z.int() }),
    }),
  },
  'POST /recover': {
    summary: 'Settle at once whatever a crash left unfinished',
    access: ['admin'],
    scope: 'root',
    response: z.object({
      tookOver: z.boolean(),
      resumed: z.int(),
      expired: z.int(),
      stuck: z
        .object({ pid: z.int(), process: z.string(), heldSeconds: z.number(), ended: z.boolean() })
        .optional()
        .describe('Who has held the write lock past the stuck timeout, and whether the watchdog ended it.'),
    }),
  },
} satisfies Contracts;
