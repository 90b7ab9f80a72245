import { createHash } from 'node:crypto';
import { z } from 'zod';
import { RefusedError, type Answer, type Request, type Trunkline } from '../client';
import { invalidRequest, refusal } from '../core/refusal';
import { proposalIn } from './refusals';
import { awaitJudged, isDraft, tellStatus } from './status';
import { id, lines, NO_BASE, tool, type Me } from './tool';

type Commit = Request<'POST /commits'>['body'];
type File = z.output<typeof file>;

/** How often one change may be proposed, closed and proposed again. */
const MOST_REPEATS = 10;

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

/** The token's own directory, and not the deepest that would do, so that a later commit can change any file in it. */
function directoryFor(me: Me, files: File[]): string {
  const paths = files.flatMap(({ path, from }) => [path, from ?? path]).map(tidy);
  const found = [...me.paths, ...me.readPaths].find((own) => paths.every((one) => isInside(own, one)));
  if (found) return found;
  const message = `All the files of a proposal must lie inside one of ${me.readPaths.join(', ')}.`;
  throw new RefusedError(refusal('OUT_OF_SCOPE', message, 'Make a proposal for each.'));
}

/** A token that reads only a directory which does not exist yet has no commit to give. */
async function baseFor(api: Trunkline, path: string, base: string): Promise<string | undefined> {
  if (base !== NO_BASE) return base;
  try {
    await api.call('GET /tree', { query: { path, limit: 1 } });
  } catch (error) {
    if (error instanceof RefusedError && error.code === 'NOT_FOUND') return undefined;
    throw error;
  }
  throw new RefusedError(refusal('UNKNOWN_BASE', `${path} exists, so a change to it needs a base.`, 'Read it first.'));
}

/** Models often give each edit of a file an entry of its own. */
function joinEdits(files: File[]): File[] {
  const joined: File[] = [];
  const edited = new Map<string, File['edits']>();
  for (const one of files) {
    const { path, edits, ...rest } = one;
    const earlier = edited.get(tidy(path));
    if (earlier && edits && Object.keys(rest).length === 0) earlier.push(...edits);
    else joined.push(one);
    edited.set(tidy(path), earlier ?? edits);
  }
  return joined;
}

/**
 * The key is made from the request, so a host that repeats a call after a timeout gets the first call's proposal.
 * If that one has been closed, the change is wanted anew, under another key. `after` is what sets the keys apart.
 */
async function commitOnce(api: Trunkline, body: Commit, after: string[]): Promise<Answer<'POST /commits'>> {
  const idempotencyKey = createHash('sha256')
    .update(JSON.stringify([body, after]))
    .digest('hex');
  const isWantedAnew = async (id?: number): Promise<boolean> =>
    id !== undefined &&
    !body.proposal &&
    after.length < MOST_REPEATS &&
    (await api.call('GET /proposals/:id', { params: { id } })).state === 'closed';
  try {
    const made = await api.call('POST /commits', { body, idempotencyKey });
    if (made.state !== 'closed' || !(await isWantedAnew(made.id))) return made;
  } catch (error) {
    if (!(error instanceof RefusedError)) throw error;
    if (!(await isWantedAnew(proposalIn(error)))) throw placed(error, body.path);
  }
  return commitOnce(api, body, [...after, 'closed']);
}

/** These refusals name files from the commit's directory, which the caller of the tool never chose. */
function placed(error: RefusedError, directory: string): RefusedError {
  const { refusal: reason, document } = error;
  if (directory === '/' || !['EDIT_MISMATCH', 'INVALID_FILE', 'CONFLICT'].includes(reason.code)) return error;
  return new RefusedError({ ...reason, message: `In ${directory}: ${reason.message}` }, document);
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
    model: z
      .string()
      .optional()
      .describe("Your model's name, where policy asks for provenance. Give it with each commit."),
    task: z.string().optional().describe('With model: what you were asked to do.'),
  }),
  async run({ api, me }, { files, model, task, ...input }) {
    const earlier = input.proposal
      ? await api.call('GET /proposals/:id', { params: { id: input.proposal } })
      : undefined;
    const path = earlier?.path ?? directoryFor(me, files);
    const body = {
      ...input,
      path,
      base: await baseFor(api, path, input.base),
      draft: input.draft ?? (earlier && isDraft(earlier)),
      author: { name: me.name, email: me.name.includes('@') ? me.name : `${me.name}@localhost` },
      files: joinEdits(files).map((one) => ({
        ...one,
        path: within(path, one.path),
        from: one.from && within(path, one.from),
      })),
    };
    // A replacement names no head of the proposal, so the head tells a new one from a repeat.
    const after = earlier && input.replace ? [earlier.head] : [];
    const isOnlyProvenance = earlier && model && files.length === 0;
    const made = isOnlyProvenance ? { ...earlier, notes: [] } : await commitOnce(api, body, after);
    const { id, head, state, notes } = made;
    if (model && state !== 'integrated') {
      const provenance = { head, model, task: task ?? input.message };
      await api.call('POST /proposals/:id/provenance', { params: { id }, body: provenance });
      await awaitJudged(api, id, (missing) => missing.every(({ kind }) => kind !== 'provenance'));
    }
    const { text, facts } = await tellStatus({ api, me }, id);
    return { text: lines(text, ...notes.map((note) => `Note: ${note}`)), facts: { ...facts, notes } };
  },
});
