import { z } from 'zod';
import { pageOfAudit } from '../../../db/journal';
import { numberedPageQuery, pageOf, pageSchema, route, type Route } from '../route';

const entrySchema = z.object({
  id: z.int(),
  at: z.iso.datetime(),
  actor: z.string(),
  action: z.string(),
  path: z.string().nullable(),
  operationId: z.string().nullable(),
  detail: z.record(z.string(), z.unknown()).nullable(),
});

export type AuditDocument = z.output<typeof entrySchema>;

export const AUDIT_ROUTES: Route[] = [
  route({
    method: 'GET',
    path: '/audit',
    summary: 'Read the audit log, newest first',
    access: ['admin'],
    query: z.object({
      actor: z.string().optional(),
      action: z.string().optional().describe('Such as queue.paused, or queue for all that begin with it.'),
      path: z.string().optional().describe('At or below this directory.'),
      operationId: z.string().optional(),
      ...numberedPageQuery,
    }),
    response: pageSchema(entrySchema),
    async handle({ repo, path, query: { cursor, limit, ...query } }) {
      const filter = { ...query, path: query.path === undefined ? undefined : path(query.path), before: cursor };
      const { items, next } = pageOf(await pageOfAudit(repo.db, filter, limit + 1), limit, ({ id }) => id);
      return { items: items.map((entry) => ({ ...entry, at: entry.at.toISOString() })), next };
    },
  }),
];
