import { z } from 'zod';
import { isOid } from '../oid';
import { BYTES, pageQuery, pageSchema, type Contracts } from './contract';

export const LONGEST_MESSAGE_BYTES = 64 * 1024;
export const WRONG_CURSOR = 'takes the "next" of the page before';

const place = {
  path: z.string().default('/').describe('In the monorepo. Percent-encoded bytes need not be UTF-8.'),
  rev: z.string().min(1).default('main').describe("main, a commit's full id, or a tag at or above the path."),
};

const cursorLike = (pattern: RegExp): z.ZodOptional<z.ZodString> => z.string().regex(pattern, WRONG_CURSOR).optional();

const shownPath = {
  path: z.string(),
  encodedPath: z.string().optional().describe('For a path that is not UTF-8: its bytes, ready to put in a query.'),
};

const entry = z.object({
  name: z.string(),
  ...shownPath,
  type: z.enum(['tree', 'file', 'symlink', 'submodule']),
  mode: z.string(),
  id: z.string(),
  size: z.int().optional().describe('In bytes, for a file or a symlink.'),
});

const person = z.object({ name: z.string(), email: z.string(), date: z.string() });
const commit = z.object({
  id: z.string(),
  tree: z.string(),
  parents: z.array(z.string()),
  author: person,
  committer: person,
  subject: z.string(),
  message: z.string(),
  truncated: z.boolean().describe(`Whether the message was cut at ${LONGEST_MESSAGE_BYTES} bytes.`),
});

export const READS_API = {
  'GET /tree': {
    summary: "List a directory, in Git's order",
    access: 'read',
    query: z.strictObject({ ...place, ...pageQuery, cursor: cursorLike(/^[0-9a-f]{40}-\d{1,9}$/) }),
    response: z.object({ commit: z.string(), id: z.string(), ...pageSchema(entry).shape }),
  },
  'GET /blob': {
    summary: "Download a file, or a symlink's target",
    access: 'read',
    query: z.strictObject({ ...place, path: place.path.unwrap() }),
    statuses: [200, 304],
    response: BYTES,
  },
  'GET /log': {
    summary: 'List the first-parent commits that changed a file or a directory, newest first',
    access: 'read',
    query: z.strictObject({ ...place, ...pageQuery, cursor: z.string().refine(isOid, WRONG_CURSOR).optional() }),
    response: pageSchema(commit),
  },
  'GET /files': {
    summary: 'Search the file index, by blob or by path',
    access: 'read',
    query: z.strictObject({
      blob: z.string().toLowerCase().refine(isOid, "takes a blob's full id").optional(),
      prefix: z.string().optional().describe('A file or a directory, by whole components.'),
      ...pageQuery,
      cursor: cursorLike(/^L[\w-]+$/),
    }),
    response: z.object({
      watermark: z
        .string()
        .nullable()
        .describe('The root commit that this page is true of. Null before the first run.'),
      rootCommit: z.string().describe('The present root. The index is up to date when the two are the same.'),
      ...pageSchema(z.object({ ...shownPath, blob: z.string() })).shape,
    }),
  },
} satisfies Contracts;
