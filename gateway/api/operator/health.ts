import { z } from 'zod';
import { FINDING_CODES } from '../../../core/health';
import { diagnose } from '../../../monorepo/health/diagnose';
import { verify } from '../../../monorepo/health/verify';
import { reap } from '../../../monorepo/upkeep/reap';
import { VERSION } from '../../../runtime/files';
import { route, type Route } from '../route';
import { requireAdmin } from './admin';

export const HEALTH_ROUTES: Route[] = [
  route({
    method: 'GET',
    path: '/diagnosis',
    summary: 'Say what, if anything, keeps pushes from landing',
    access: 'token',
    response: z.object({
      version: z.string(),
      checks: z.array(z.object({ name: z.string(), ok: z.boolean(), detail: z.string(), hint: z.string().optional() })),
    }),
    handle: async ({ repo }) => ({ version: VERSION, checks: await diagnose(repo) }),
  }),
  route({
    method: 'POST',
    path: '/verify',
    summary: 'Check every object, view, ref and reflog, while pushes go on',
    access: ['admin'],
    response: z.object({
      ok: z.boolean(),
      problems: z.array(
        z.object({
          code: z.enum(FINDING_CODES),
          message: z.string(),
          path: z.string().optional(),
          object: z.string().optional(),
        }),
      ),
      checked: z.object({ views: z.int(), tombstones: z.int(), refs: z.int() }),
    }),
    handle({ repo, requester, signal }) {
      requireAdmin(requester);
      return verify(repo, signal);
    },
  }),
  route({
    method: 'POST',
    path: '/recover',
    summary: 'Settle at once whatever a crash left unfinished',
    access: ['admin'],
    response: z.object({
      tookOver: z.boolean(),
      resumed: z.int(),
      expired: z.int(),
      stuck: z
        .object({ pid: z.int(), process: z.string(), heldSeconds: z.number(), ended: z.boolean() })
        .optional()
        .describe('Who has held the write lock past the stuck timeout, and whether the watchdog ended it.'),
    }),
    handle({ repo, requester }) {
      requireAdmin(requester);
      return reap(repo);
    },
  }),
];
