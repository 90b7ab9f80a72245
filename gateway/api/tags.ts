import { pageOf } from '../../core/api/contract';
import type { TAGS_API } from '../../core/api/tags';
import { pageOfTags } from '../../db/refs';
import { createTag, deleteTag, describeTag } from '../../monorepo/tags/tags';
import { refuseOldPath } from '../../monorepo/views/redirects';
import { orProblem } from '../problem';
import type { Handlers } from './router';

export const tagsHandlers: Handlers<typeof TAGS_API> = {
  async 'GET /tags'({ repo, requester, path, query: { cursor = '', limit, ...query } }) {
    const directory = path(query.path);
    orProblem(await refuseOldPath(repo, requester, directory));
    const { items, next } = pageOf(await pageOfTags(repo.db, directory, cursor, limit + 1), limit, ({ name }) => name);
    return { items: await Promise.all(items.map((ref) => describeTag(repo.store, directory, ref))), next };
  },
  async 'POST /tags'({ repo, ctx, requester, body, path }) {
    const { tag, isNew } = orProblem(await createTag(repo, requester, { ...body, path: path(body.path) }));
    if (!isNew) ctx.status = 200;
    return tag;
  },
  'DELETE /tags/:name': async ({ repo, requester, params: { name }, query, path }) =>
    orProblem(await deleteTag(repo, requester, { name, path: path(query.path) })),
};
