import { pageOf } from '../../core/api/contract';
import type { MOUNTS_API } from '../../core/api/mounts';
import { printable } from '../../core/text';
import { pageOfMounts } from '../../db/mounts';
import { unmount } from '../../monorepo/mounts/refs';
import { requireAdmin } from '../auth';
import { notFound } from '../problem';
import type { Handlers } from './router';

export const mountsHandlers: Handlers<typeof MOUNTS_API> = {
  async 'GET /mounts'({ repo, requester, query: { cursor = '', limit } }) {
    const rows = await pageOfMounts(repo.db, requester, cursor, limit + 1);
    const items = rows.map((row) => ({ ...row, head: printable(row.head) }));
    return { importDir: repo.settings.importDir, ...pageOf(items, limit, ({ path }) => path) };
  },
  async 'DELETE /mounts'({ repo, requester, query, path }) {
    const directory = path(query.path);
    const refs = await unmount(repo, directory, requireAdmin(requester, directory));
    if (refs.length > 0) return { path: directory, refs };
    throw notFound(`Nothing is mounted at ${directory}.`, 'To see what is: trunkline mount list');
  },
};
