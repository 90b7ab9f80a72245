import { pageOf } from '../../core/api/contract';
import type { VIEWS_API } from '../../core/api/views';
import { listViews } from '../../db/views';
import { dropRedirect, dropTombstone } from '../../monorepo/views/repair';
import { requireAdmin } from '../auth';
import { notFound } from '../problem';
import type { Handlers } from './router';

export const viewsHandlers: Handlers<typeof VIEWS_API> = {
  async 'GET /views'({ repo, requester, around, query: { state, cursor = '', limit, ...query } }) {
    const rows = await listViews(repo.db, requester, {
      parent: around(query.path),
      state,
      after: cursor,
      limit: limit + 1,
    });
    return pageOf(rows, limit, (row) => row.path);
  },
  async 'DELETE /tombstones'({ repo, requester, query, path }) {
    const directory = path(query.path);
    const admin = requireAdmin(requester, directory);
    const dropped = (await dropTombstone(repo, directory, admin)) ?? (await dropRedirect(repo, directory, admin));
    if (dropped) return dropped;
    throw notFound(`${directory} has no tombstone.`, 'To see those that do: trunkline view list --tombstones');
  },
};
