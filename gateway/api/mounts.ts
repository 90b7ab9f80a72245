import { z } from 'zod';
import { deny } from '../../core/access';
import { printable } from '../../core/text';
import { pageOfMounts } from '../../db/mounts';
import { unmount } from '../../monorepo/mounts/refs';
import { notFound, orProblem } from '../problem';
import { pageOf, pageQuery, route, type Route } from './route';

const mount = z.object({ path: z.string(), head: z.string().describe('The default branch'), commit: z.string() });
const mountPage = z.object({ importDir: z.string(), items: z.array(mount), next: z.string().nullable() });
const removed = z.object({ path: z.string(), refs: z.array(z.object({ ref: z.string(), id: z.string() })) });

export type MountPage = z.output<typeof mountPage>;
export type RemovedMount = z.output<typeof removed>;

export const MOUNT_ROUTES: Route[] = [
  route({
    method: 'GET',
    path: '/mounts',
    summary: 'List the mounted repositories',
    access: 'read',
    query: z.strictObject(pageQuery),
    response: mountPage,
    async handle({ repo, query: { cursor = '', limit } }) {
      const items = (await pageOfMounts(repo.db, cursor, limit + 1)).map((row) => ({
        ...row,
        head: printable(row.head),
      }));
      return { importDir: repo.settings.importDir, ...pageOf(items, limit, ({ path }) => path) };
    },
  }),
  route({
    method: 'DELETE',
    path: '/mounts',
    summary: "Discard a mounted repository's branches and tags, and leave its files as an ordinary directory",
    access: ['admin'],
    query: z.strictObject({ path: z.string() }),
    response: removed,
    async handle({ repo, requester, query, path }) {
      const directory = path(query.path);
      orProblem(deny(requester, 'admin', directory));
      const refs = await unmount(repo, directory, requester.name);
      if (refs.length === 0)
        throw notFound(`Nothing is mounted at ${directory}.`, 'To see what is: trunkline mount list');
      return { path: directory, refs };
    },
  }),
];
