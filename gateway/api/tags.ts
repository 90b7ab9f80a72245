import { z } from 'zod';
import { isOid } from '../../core/oid';
import { pageOfTags } from '../../db/refs';
import { createTag, deleteTag, describeTag } from '../../monorepo/tags/tags';
import { orProblem } from '../problem';
import { pageOf, pageQuery, pageSchema, route, type Route } from './route';

const LONGEST_MESSAGE = 65_536;

const directory = z.string().default('/').describe('The directory whose clones get the tag.');

const tagSchema = z.object({
  path: z.string(),
  name: z.string(),
  id: z.string().describe('The tag object, or for a lightweight tag the commit.'),
  commit: z.string(),
  annotated: z.boolean(),
  tagger: z.string().optional(),
  message: z.string().optional(),
});

export const TAG_ROUTES: Route[] = [
  route({
    method: 'GET',
    path: '/tags',
    summary: "List a directory's tags",
    access: 'read',
    query: z.strictObject({ path: directory, ...pageQuery }),
    response: pageSchema(tagSchema),
    async handle({ repo, query, path: pathOf }) {
      const path = pathOf(query.path);
      const refs = await pageOfTags(repo.db, path, query.cursor ?? '', query.limit + 1);
      const { items, next } = pageOf(refs, query.limit, ({ name }) => name);
      return { items: await Promise.all(items.map((ref) => describeTag(repo.store, path, ref))), next };
    },
  }),
  route({
    method: 'POST',
    path: '/tags',
    summary: "Tag a commit of a directory's history",
    access: ['push'],
    body: z.strictObject({
      path: directory,
      name: z.string().min(1),
      commit: z
        .string()
        .toLowerCase()
        .refine(isOid, "takes a commit's full id")
        .optional()
        .describe('Default: the tip.'),
      message: z
        .string()
        .max(LONGEST_MESSAGE)
        .refine((text) => text.trim() !== '' && !text.includes('\0'), 'takes some text, with no NUL')
        .optional()
        .describe('Makes it an annotated tag.'),
    }),
    response: tagSchema,
    status: 201,
    async handle({ repo, ctx, requester, body, path }) {
      const { tag, isNew } = orProblem(await createTag(repo, requester, { ...body, path: path(body.path) }));
      if (!isNew) ctx.status = 200;
      return tag;
    },
  }),
  route({
    method: 'DELETE',
    path: '/tags/:name',
    summary: 'Delete a tag',
    access: ['push'],
    params: z.object({ name: z.string().describe('With each slash as %2F.') }),
    query: z.strictObject({ path: directory }),
    response: tagSchema,
    handle: async ({ repo, requester, params: { name }, query, path }) =>
      orProblem(await deleteTag(repo, requester, { name, path: path(query.path) })),
  }),
];
