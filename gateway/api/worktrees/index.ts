import { z } from 'zod';
import { worktreeArchived, worktreeHeld, worktreeRetiring } from '../../../core/worktrees';
import { holdWorktree, pageOfWorktrees, releaseWorktree, type Worktree } from '../../../db/worktrees';
import { DAY_SECONDS } from '../../../runtime/settings/fields';
import { Problem } from '../../problem';
import { numberedPageQuery, pageOf, pageSchema, route, type Route } from '../route';
import { CHANGE_ROUTES, holderField, idParams, requireOwn } from './changes';
import {
  describe,
  inspectedSchema,
  requireWorktree,
  withStatus,
  worktreeSchema,
  type InspectedAnswer,
} from './describe';

const statusField = z.stringbool().default(true).describe('false leaves out the status, which the host must work out');

function cannotHold(worktree: Worktree): Problem {
  if (worktree.state === 'archived') return new Problem(worktreeArchived(worktree.id));
  return new Problem(worktree.state === 'retiring' ? worktreeRetiring(worktree.id) : worktreeHeld(worktree));
}

export const WORKTREE_ROUTES: Route[] = [
  route({
    method: 'GET',
    path: '/worktrees',
    summary: 'List worktrees, oldest first',
    access: 'token',
    query: z.object({
      ...numberedPageQuery,
      path: z.string().optional(),
      owner: z.string().optional(),
      host: z.string().optional(),
      name: z.string().optional(),
      directory: z.string().optional(),
      archived: z.stringbool().default(false),
      status: statusField,
    }),
    response: pageSchema(inspectedSchema),
    async handle({ repo, query, path }) {
      const filter = { ...query, path: query.path === undefined ? undefined : path(query.path) };
      const page = pageOf(await pageOfWorktrees(repo.db, filter, query.limit + 1), query.limit, ({ seq }) => seq);
      return { ...page, items: await withStatus(repo, page.items, query.status) };
    },
  }),
  route({
    method: 'GET',
    path: '/worktrees/:id',
    summary: 'Get a worktree, with its dirt and its commits ahead, behind and not yet landed',
    access: 'token',
    params: idParams,
    query: z.object({ status: statusField }),
    response: inspectedSchema,
    handle: async ({ repo, params, query }) =>
      (await withStatus(repo, [await requireWorktree(repo, params.id)], query.status))[0] as InspectedAnswer,
  }),
  route({
    method: 'POST',
    path: '/worktrees/:id/hold',
    summary: "Take or renew a worktree's lease",
    access: ['worktree'],
    params: idParams,
    body: z.strictObject({
      holder: holderField,
      ttlSeconds: z
        .int()
        .min(1)
        .max(7 * DAY_SECONDS)
        .default(900),
    }),
    response: worktreeSchema,
    async handle(call) {
      const { id } = await requireOwn(call);
      const isTaken = await holdWorktree(
        call.repo.db,
        id,
        call.body.holder ?? call.requester.name,
        call.body.ttlSeconds,
      );
      const worktree = await requireWorktree(call.repo, id);
      if (!isTaken) throw cannotHold(worktree);
      return describe(worktree);
    },
  }),
  route({
    method: 'POST',
    path: '/worktrees/:id/release',
    summary: "Give up a worktree's lease",
    access: ['worktree'],
    params: idParams,
    body: z.strictObject({ holder: holderField }),
    response: worktreeSchema,
    async handle(call) {
      const { id } = await requireOwn(call);
      const isFree = await releaseWorktree(call.repo.db, id, call.body.holder ?? call.requester.name);
      const worktree = await requireWorktree(call.repo, id);
      if (!isFree) throw new Problem(worktreeHeld(worktree));
      return describe(worktree);
    },
  }),
  ...CHANGE_ROUTES,
];
