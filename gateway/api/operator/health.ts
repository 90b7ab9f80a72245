import { z } from 'zod';
import { reap } from '../../../monorepo/upkeep/reap';
import { verify } from '../../../monorepo/verify';
import { FINDING_CODES } from '../../../monorepo/verify/finding';
import { route, type Route } from '../route';
import { requireAdmin } from './admin';

export const HEALTH_ROUTES: Route[] = [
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
    handle({ repo, requester, ctx, signal }) {
      requireAdmin(requester);
      ctx.req.socket.setTimeout(0);
      return verify(repo, signal);
    },
  }),
  route({
    method: 'POST',
    path: '/recover',
    summary: 'Settle at once whatever a crash left unfinished',
    access: ['admin'],
    response: z.object({ tookOver: z.boolean(), resumed: z.int(), expired: z.int() }),
    handle({ repo, requester, ctx }) {
      requireAdmin(requester);
      ctx.req.socket.setTimeout(0);
      return reap(repo);
    },
  }),
];
