import { z } from 'zod';
import { isOid } from '../oid';
import { BYTES, pageQuery, pageSchema, wholeNumber, type Contracts } from './contract';

export const LONGEST_MESSAGE_BYTES = 64 * 1024;
export const LONGEST_LINE_BYTES = 500;
export const LONGEST_PATCH_PAGE_BYTES = 4 * 1024 * 1024;
export const WRONG_CURSOR = 'takes the "next" of the page before';

const place = {
  path: z.string().default('/').describe('In the monorepo. Percent-encoded bytes need not be UTF-8.'),
  rev: z.string().min(1).default('main').describe("main, a commit's full id, or a tag at or above the path."),
  proposal: wholeNumber
    .min(1)
    .optional()
    .describe("In place of rev: the proposal's head, and main outside its directory."),
};

export const since = z
  .string()
  .regex(/^(\d{1,6}|[0-9a-f]{7,40})$/, "takes a revision's number, or at least 7 digits of its head")
  .optional()
  .describe('Gives only what the author has changed since this revision, and nothing that a rebase brought in.');

const lines = z
  .string()
  .regex(/^[1-9]\d{0,8}(-\d{0,9})?$/, 'takes lines from 1, as in 10-80, 10- or 10')
  .transform((text) => {
    const [first, last = first] = text.split('-');
    return { first: Number(first), last: last ? Number(last) : Infinity };
  })
  .refine(({ first, last }) => first <= last, 'ends before it starts')
  .optional();

const flag = z.stringbool().default(false);
const oneLineOf = (most: number): z.ZodString =>
  z
    .string()
    .min(1)
    .max(most)
    .regex(/^[^\n\0]*$/, 'takes one line');
const glob = oneLineOf(200);

const cursorLike = (pattern: RegExp): z.ZodOptional<z.ZodString> => z.string().regex(pattern, WRONG_CURSOR).optional();

const offsetCursor = cursorLike(/^[0-9a-f]{40}-\d{1,9}$/);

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
export const commitSchema = z.object({
  id: z.string(),
  tree: z.string(),
  parents: z.array(z.string()),
  author: person,
  committer: person,
  subject: z.string(),
  message: z.string(),
  truncated: z.boolean().describe(`Whether the message was cut at ${LONGEST_MESSAGE_BYTES} bytes.`),
});

const landing = {
  operationId: z.string().nullable().describe('The operation that landed the commit, if one did.'),
  requester: z.string().nullable().describe("That operation's token."),
  proposalId: z.int().nullable(),
};

const cut = z.string().nullable().describe('Why the list is not whole, and what to ask instead.');

const match = z.object({
  ...shownPath,
  line: z.int(),
  text: z.string(),
  truncated: z.boolean().optional().describe(`The text is the ${LONGEST_LINE_BYTES} bytes around the first match.`),
  before: z.array(z.string()).optional(),
  after: z.array(z.string()).optional(),
});

const side = z.object({ mode: z.string(), id: z.string() }).nullable();
const changedFile = z.object({
  ...shownPath,
  status: z.enum(['added', 'deleted', 'modified', 'renamed']),
  oldPath: z.string().optional(),
  before: side,
  after: side,
  additions: z.int(),
  deletions: z.int(),
  binary: z.boolean().describe('Also true of a file of over 16 MiB. It has no counts, and an empty patch.'),
  patch: z.string().optional().describe('The hunks of a unified diff, with no header.'),
  truncated: z.boolean().optional().describe(`The patch was cut at ${LONGEST_PATCH_PAGE_BYTES} bytes.`),
});
const changes = { total: z.int().describe('The files on all pages.'), ...pageSchema(changedFile).shape, cut };
const changesQuery = {
  path: place.path,
  patch: flag.describe("Adds each file's patch."),
  context: wholeNumber.min(0).max(1_000_000).default(3).describe('Lines around each change.'),
  limit: pageQuery.limit,
};

export const READS_API = {
  'GET /tree': {
    summary: "List a directory, in Git's order",
    access: 'read',
    scope: 'filtered',
    query: z.strictObject({ ...place, ...pageQuery, cursor: offsetCursor }),
    response: z.object({ commit: z.string(), id: z.string(), ...pageSchema(entry).shape }),
  },
  'GET /blob': {
    summary: "Download a file, or a symlink's target",
    access: 'read',
    scope: 'filtered',
    query: z.strictObject({ ...place, path: place.path.unwrap(), lines }),
    statuses: [200, 304],
    response: BYTES,
  },
  'GET /log': {
    summary: 'List the first-parent commits that changed a file or a directory, newest first',
    access: 'read',
    scope: 'filtered',
    query: z.strictObject({
      ...place,
      ...pageQuery,
      cursor: z
        .string()
        .refine((cursor) => /^[0-9a-f]{40}(-[0-9a-f]{40}){0,100}$/.test(cursor), WRONG_CURSOR)
        .optional(),
    }),
    response: z.object({ commit: z.string().describe('Where this page starts.'), ...pageSchema(commitSchema).shape }),
  },
  'GET /search': {
    summary: 'Find the lines of text files that hold some text, or match a pattern',
    access: 'read',
    scope: 'filtered',
    query: z.strictObject({
      q: oneLineOf(1000),
      ...place,
      regex: flag.describe('Takes q for a Perl-compatible pattern.'),
      ignoreCase: flag,
      glob: z
        .union([glob, z.array(glob)])
        .optional()
        .describe('Below path, such as *.ts or src/**/*.{c,h}. One that begins with ! leaves files out.'),
      context: wholeNumber.min(0).max(20).default(0).describe('Lines before and after each match.'),
      ...pageQuery,
      cursor: offsetCursor,
    }),
    response: z.object({ commit: z.string(), ...pageSchema(match).shape, cut }),
  },
  'GET /blame': {
    summary: "List a file's ranges of lines, each with the commit and the operation that landed it",
    access: 'read',
    scope: 'filtered',
    query: z.strictObject({ ...place, path: place.path.unwrap(), lines, ...pageQuery, cursor: offsetCursor }),
    response: z.object({
      commit: z.string(),
      ...pageSchema(
        z.object({
          first: z.int(),
          last: z.int(),
          commit: z.string(),
          subject: z.string(),
          author: person,
          ...landing,
        }),
      ).shape,
    }),
  },
  'GET /diff': {
    summary: 'List the files that differ between two revisions, or that a proposal changes',
    access: 'read',
    scope: 'filtered',
    query: z
      .strictObject({
        from: place.rev.unwrap().optional().describe('A revision. By default the first parent of to.'),
        to: place.rev,
        proposal: place.proposal.describe('In place of from and to.'),
        since,
        ...changesQuery,
        cursor: cursorLike(/^([0-9a-f]{40}-){2}\d{1,9}$/),
      })
      .refine(({ proposal, from, to }) => !proposal || (!from && to === 'main'), 'proposal goes without from and to')
      .refine(({ proposal, since }) => proposal ?? !since, 'since goes only with proposal'),
    response: z.object({ from: z.string().nullable(), to: z.string(), ...changes }),
  },
  'GET /commits/:id': {
    summary: 'Show a commit, and list the files that it changed',
    access: 'read',
    scope: 'filtered',
    params: z.object({ id: z.string().toLowerCase().refine(isOid, "takes a commit's full id") }),
    query: z.strictObject({
      proposal: place.proposal.describe('The proposal that has the commit, so that paths are given from the root.'),
      ...changesQuery,
      cursor: offsetCursor,
    }),
    response: z.object({ commit: commitSchema, ...landing, ...changes }),
  },
  'GET /files': {
    summary: 'Search the file index, by blob or by path',
    access: 'read',
    scope: 'filtered',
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
