import { createHash } from 'node:crypto';
import { z } from 'zod';
import { RefusedError } from '../client';
import { invalidRequest } from '../core/refusal';
import { isDraft, tellStatus } from './status';
import { id, lines, tool } from './tool';

const file = z.strictObject({
  path: z.string().describe('From the root.'),
  edits: z
    .array(z.strictObject({ old: z.string(), new: z.string() }))
    .optional()
    .describe('Applied in order. Each old is exact text that occurs once in the file, with no line numbers.'),
  content: z.string().optional().describe('The whole text, for a new file. To change a file, prefer edits.'),
  from: z.string().optional().describe('Renames this file or directory to path.'),
  delete: z.boolean().optional(),
  executable: z.boolean().optional(),
});

const tidy = (path: string): string => `/${path.split('/').filter(Boolean).join('/')}`;
const isInside = (directory: string, path: string): boolean => directory === '/' || path.startsWith(`${directory}/`);

function within(directory: string, path: string): string {
  if (isInside(directory, tidy(path))) return tidy(path).slice(directory.length);
  throw new RefusedError(invalidRequest(`${path} is outside ${directory}, where that proposal is. Put it in another.`));
}

export const propose = tool({
  description:
    'Change files, as one commit. This opens a proposal, which the server merges into main at once, or by itself as soon as its checks and reviews pass. To mend a proposal, give its number and only the further changes.',
  roles: ['push'],
  hints: { readOnlyHint: false, destructiveHint: true, idempotentHint: true },
  input: z.strictObject({
    message: z.string().describe('The commit message.'),
    base: z.string().describe('The commit that you read the files at. What others have landed since is merged.'),
    files: z.array(file),
    proposal: id.optional().describe('Your proposal, to add this commit to.'),
    replace: z
      .boolean()
      .optional()
      .describe('Drops what that proposal holds, and starts again from base: for a conflict.'),
    draft: z.boolean().optional().describe('Keeps it from landing until you call finish_proposal.'),
    fence: id.optional().describe('From your exclusive lease.'),
    model: z.string().optional().describe("Your model's name, where policy asks for provenance."),
    task: z.string().optional().describe('With model: what you were asked to do.'),
  }),
  async run({ api, me }, { files, model, task, ...input }) {
    const earlier = input.proposal
      ? await api.call('GET /proposals/:id', { params: { id: input.proposal } })
      : undefined;
    const paths = files.flatMap(({ path, from }) => [path, from ?? path]).map(tidy);
    // The token's own directory, and not the deepest that would do, so that a later commit can change any file in it.
    const path = earlier?.path ?? me.paths.find((own) => paths.every((one) => isInside(own, one))) ?? '/';
    const body = {
      ...input,
      path,
      draft: input.draft ?? (earlier && isDraft(earlier)),
      author: { name: me.name, email: me.name.includes('@') ? me.name : `${me.name}@localhost` },
      files: files.map((one) => ({ ...one, path: within(path, one.path), from: one.from && within(path, one.from) })),
    };
    // A host that repeats a call after a timeout then gets the first one's proposal.
    const idempotencyKey = createHash('sha256').update(JSON.stringify(body)).digest('hex');
    const { id, head, state, notes } = await api.call('POST /commits', { body, idempotencyKey });
    if (model && state !== 'integrated') {
      await api.call('POST /proposals/:id/provenance', {
        params: { id },
        body: { head, model, task: task ?? input.message },
      });
    }
    const { text, facts } = await tellStatus(api, id);
    return { text: lines(text, ...notes.map((note) => `Note: ${note}`)), facts: { ...facts, notes } };
  },
});
