import { z } from 'zod';
import { deny } from '../../core/access';
import { listViews } from '../../db/views';
import { dropTombstone } from '../../monorepo/views/repair';
import { notFound, orProblem } from '../problem';
import { pageOf, pageQuery, pageSchema, route, type Route } from './route';

const state = z.enum(['live', 'tombstone']);
const tip = z.object({ path: z.string(), commit: z.string(), tree: z.string() });
const view = tip.extend({
  state,
  reason: z.enum(['deleted', 'stale', 'idle']).nullable().describe('Why it is a tombstone'),
  at: z.iso.datetime().describe('When a view was last read, or a tombstone made'),
});

export type ViewDocument = z.output<typeof view>;

export const VIEW_ROUTES: Route[] = [
  route({
    method: 'GET',
    path: '/views',
    summary: 'List the views and tombstones at or below a directory',
    access: 'read',
    query: z.strictObject({ path: z.string().default('/'), state: state.optional(), ...pageQuery }),
    response: pageSchema(view),
    async handle({ repo, query, path }) {
      const { state, cursor = '', limit } = query;
      const rows = await listViews(repo.db, { parent: path(query.path), state, after: cursor, limit: limit + 1 });
      const items = rows.map((row) => ({ ...row, at: row.at.toISOString() }));
      return pageOf(items, limit, (item) => item.path);
    },
  }),
  route({
    method: 'DELETE',
    path: '/tombstones',
    summary: 'Drop a tombstone, and with it the history that its directory would have continued',
    access: ['admin'],
    query: z.strictObject({ path: z.string() }),
    response: tip,
    async handle({ repo, requester, query, path }) {
      const directory = path(query.path);
      orProblem(deny(requester, 'admin', directory));
      const dropped = await dropTombstone(repo, directory, requester.name);
      if (!dropped)
        throw notFound(`${directory} has no tombstone.`, 'To see those that do: trunkline view list --tombstones');
      return dropped;
    },
  }),
];
