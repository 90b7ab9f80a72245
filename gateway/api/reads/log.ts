import { z } from 'zod';
import { decode, isoDate, subjectOf, type Signature, type StoredCommit } from '../../../core/commit';
import { isOid } from '../../../core/oid';
import { refusal } from '../../../core/refusal';
import { readCommit } from '../../../git/commit';
import { Problem } from '../../problem';
import { pageQuery, pageSchema, route } from '../route';
import { locate, placeQuery, WRONG_CURSOR } from './locate';

const LONGEST_MESSAGE_BYTES = 64 * 1024;

const personSchema = z.object({ name: z.string(), email: z.string(), date: z.string() });
const commitSchema = z.object({
  id: z.string(),
  tree: z.string(),
  parents: z.array(z.string()),
  author: personSchema,
  committer: personSchema,
  subject: z.string(),
  message: z.string(),
  truncated: z.boolean().describe(`Whether the message was cut at ${LONGEST_MESSAGE_BYTES} bytes.`),
});

function describe(whole: StoredCommit): z.infer<typeof commitSchema> {
  const commit = { ...whole, message: whole.message.slice(0, LONGEST_MESSAGE_BYTES) };
  const person = (signature: Signature): z.infer<typeof personSchema> => {
    const [name = '', email = ''] = decode(commit, signature.identity).split(/[<>]/);
    return { name: name.trim(), email, date: isoDate(signature) };
  };
  return {
    ...commit,
    author: person(commit.author),
    committer: person(commit.committer),
    subject: subjectOf(commit),
    message: decode(commit, commit.message),
    truncated: commit.message.length < whole.message.length,
  };
}

export const logRoute = route({
  method: 'GET',
  path: '/log',
  summary: 'List the first-parent commits that changed a file or a directory, newest first',
  access: 'read',
  query: z.strictObject({ ...placeQuery, ...pageQuery, cursor: z.string().refine(isOid, WRONG_CURSOR).optional() }),
  response: pageSchema(commitSchema),
  async handle(call) {
    const { repo, query, signal } = call;
    const { commit, names } = await locate(call, query.cursor);
    const path = names.join('/');
    // Standard input, unlike an argument, can carry bytes that are not UTF-8; but git reads it by lines.
    if (/\n|\r$/.test(path)) {
      const message = 'The log of a path with a line break in it cannot be read.';
      throw new Problem(refusal('INVALID_PATH', message, 'Ask for the log of the directory above it.'));
    }
    const input = Buffer.from(`${commit}\n${path && `--\n${path}\n`}`, 'latin1');
    const args = ['rev-list', '--first-parent', `--max-count=${query.limit + 1}`, '--stdin'];
    const ids = (await repo.store.git(args, { signal }, input)).toString().split('\n').filter(Boolean);
    const items = [];
    for (const id of ids.slice(0, query.limit)) items.push(describe(await readCommit(repo.store, id)));
    return { items, next: ids[query.limit] ?? null };
  },
});
