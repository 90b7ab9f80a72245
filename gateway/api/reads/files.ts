import { z } from 'zod';
import { isOid } from '../../../core/oid';
import { joinNames, showPath } from '../../../core/reads';
import { transaction } from '../../../db/pool';
import { findFiles, readWatermark } from '../../../db/reads';
import { run, sql } from '../../../db/sql';
import { pageOf, pageQuery, route } from '../route';
import { namesIn, shownPath, WRONG_CURSOR } from './locate';

export const filesRoute = route({
  method: 'GET',
  path: '/files',
  summary: 'Search the file index, by blob or by path',
  access: 'read',
  query: z.strictObject({
    blob: z.string().toLowerCase().refine(isOid, "takes a blob's full id").optional(),
    prefix: z.string().optional().describe('A file or a directory, by whole components.'),
    ...pageQuery,
    cursor: z
      .string()
      .regex(/^L[\w-]+$/, WRONG_CURSOR)
      .optional(),
  }),
  response: z.object({
    watermark: z.string().nullable().describe('The root commit that this page is true of. Null before the first run.'),
    rootCommit: z.string().describe('The present root. The index is up to date when the two are the same.'),
    items: z.array(z.object({ ...shownPath, blob: z.string() })),
    next: z.string().nullable(),
  }),
  async handle({ repo, ctx, query: { blob, cursor, limit } }) {
    const after = cursor === undefined ? undefined : Buffer.from(cursor, 'base64url');
    const search = { blob, prefix: joinNames(namesIn(ctx, 'prefix')), after, limit: limit + 1 };
    const [, marks, rows] = await transaction(repo.db, (tx) =>
      Promise.all([
        run(tx, sql`SET TRANSACTION ISOLATION LEVEL REPEATABLE READ`),
        readWatermark(tx),
        findFiles(tx, search),
      ]),
    );
    const { items, next } = pageOf(rows, limit, ({ key }) => key.toString('base64url'));
    return { ...marks, items: items.map(({ path, blob }) => ({ ...showPath(path.toString('latin1')), blob })), next };
  },
});
