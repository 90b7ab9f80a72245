import { z } from 'zod';
import { isOid } from '../oid';
import { pageQuery, pageSchema, type Contracts } from './contract';

const LONGEST_MESSAGE = 65_536;

const directory = z.string().default('/').describe('The directory whose clones get the tag.');

const tag = z.object({
  path: z.string(),
  name: z.string(),
  id: z.string().describe('The tag object, or for a lightweight tag the commit.'),
  commit: z.string(),
  annotated: z.boolean(),
  tagger: z.string().optional(),
  message: z.string().optional(),
});

export const TAGS_API = {
  'GET /tags': {
    summary: "List a directory's tags",
    access: 'read',
    scope: 'filtered',
    query: z.strictObject({ path: directory, ...pageQuery }),
    response: pageSchema(tag),
  },
  'POST /tags': {
    summary: "Tag a commit of a directory's history",
    access: ['push'],
    scope: 'filtered',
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
    statuses: [201, 200],
    response: tag,
  },
  'DELETE /tags/:name': {
    summary: 'Delete a tag',
    access: ['push'],
    scope: 'filtered',
    params: z.object({ name: z.string().describe('With each slash as %2F.') }),
    query: z.strictObject({ path: directory }),
    response: tag,
  },
} satisfies Contracts;
