import { z } from 'zod';
import { outOfScope } from '../../../core/access';
import { readOnly } from '../../../core/mounts';
import { covers, parseFilePath, ROOT, type RepoPath } from '../../../core/paths';
import type { Published } from '../../../core/proposals/rules';
import type { Refusal } from '../../../core/refusal';
import type { RefusalCode } from '../../../core/refusal-codes';
import { findMountsAround } from '../../../db/mounts';
import { findLatestAttempt, type Operation } from '../../../db/operations';
import { findProposal } from '../../../db/proposals/proposals';
import type { Db } from '../../../db/sql';
import { KEY_REUSED, recordOperation } from '../../../monorepo/operations/record';
import { composeCommit, composeRevert, type Composed, type FileEdit } from '../../../monorepo/proposals/compose';
import { storeChecked } from '../../../monorepo/proposals/preview';
import type { PublicationRequest } from '../../../monorepo/proposals/publish';
import { wasDecided } from '../../../monorepo/proposals/request';
import { badRequest, orProblem, Problem } from '../../problem';
import { awaitAnswer, keyedIdentity, requireDone } from '../operation';
import { requireOwnOperation } from '../operator/operations';
import { route, type Call, type Route } from '../route';
import { answerWithOutcome, commitId, outcomeSchema, type OutcomeDocument } from './document';

type AnyCall = Call<unknown, unknown, unknown>;

const LONGEST_MESSAGE = 100_000;

const identityPart = z
  .string()
  .trim()
  .regex(/^[^<>\p{Cc}]{1,256}$/u, 'takes up to 256 characters, with no < or > and no control character');

const fileSchema = z
  .strictObject({
    path: z.string().describe("Relative to the commit's directory."),
    content: z.string().optional(),
    encoding: z.enum(['utf8', 'utf-8', 'base64']).default('utf8'),
    executable: z.boolean().optional().describe('By default a file keeps its mode.'),
    delete: z.boolean().default(false),
  })
  .refine((file) => file.delete === (file.content === undefined), 'takes either content or delete: true')
  .refine(
    ({ content = '', encoding }) => encoding !== 'base64' || /^[A-Za-z0-9+/\s]*(=\s*){0,2}$/.test(content),
    'content is not base64',
  );

const options = {
  draft: z.boolean().optional().describe('Publishes, and does not land.'),
  wait: z.boolean().optional().describe('Waits through a block.'),
  fence: z.int().min(1).optional().describe('The fencing token of an exclusive lease.'),
};

type Options = z.output<z.ZodObject<typeof options>>;

interface Offer {
  path: RepoPath;
  /** What tells this request from another with the same key. */
  asked: object;
  compose: () => Promise<Composed | Refusal>;
  /** The code of a refusal that composing the commit once more would avoid. */
  madeAgainAfter?: RefusalCode;
}

function editOf({ repo }: AnyCall, file: z.output<typeof fileSchema>): FileEdit {
  const path = orProblem(parseFilePath(file.path, repo.settings.limits));
  if (path === ROOT) throw badRequest('files: a path must name a file.');
  const { content, encoding, executable } = file;
  return { path, executable, content: content === undefined ? undefined : Buffer.from(content, encoding) };
}

/** Publishes a commit that the server makes. A repeat with the same key makes none, and gets the first one's outcome. */
async function propose(
  call: AnyCall,
  { path, asked, compose, madeAgainAfter }: Offer,
  { wait, ...wanted }: Options,
): Promise<OutcomeDocument> {
  const { repo, requester } = call;
  if (!requester.paths.some((scope) => covers(scope, path) || covers(path, scope))) {
    orProblem(outOfScope(requester, path));
  }
  const mount = (await findMountsAround(repo.db, path)).find((one) => covers(one.path, path));
  if (mount) orProblem(readOnly(mount.path));

  const identity = keyedIdentity(call, 'publication', [path, asked, wanted]);
  const stands = (db: Db, old: Operation): Promise<boolean> => wasDecided(db, old, madeAgainAfter);
  const record = async (proposal?: number): Promise<Operation> => {
    const earlier = await findLatestAttempt(repo.db, identity.operationId);
    const isRepeat = earlier?.fingerprint === identity.fingerprint;
    if (earlier && isRepeat && (!earlier.verdict || (await stands(repo.db, earlier)))) return earlier;
    if (earlier && !isRepeat) orProblem(KEY_REUSED);
    const { head, drafts } = orProblem(await compose());
    const request: PublicationRequest = { head, proposal, ...wanted };
    const { waitSeconds } = repo.settings.limits;
    const recorded = await storeChecked(repo, drafts, (db) =>
      recordOperation(
        db,
        { ...identity, path, request, pushedCommit: head },
        { waitSeconds, stands: (old) => stands(db, old) },
      ),
    );
    return orProblem(recorded).operation;
  };
  const offer = async (proposal?: number): Promise<OutcomeDocument> => {
    const { result, notes } = requireDone(await awaitAnswer(call, await record(proposal))) as Published;
    return answerWithOutcome(call, { ...result, notes, wait, isStarted: true });
  };
  return offer().catch((error: unknown) => {
    if (!(error instanceof Problem) || error.refusal.code !== madeAgainAfter) throw error;
    return offer((error.more as { proposalId?: number }).proposalId);
  });
}

/** An integration belongs to its proposal's owner as well as to whoever asked for it. */
async function requireOwnLanding({ repo, requester }: AnyCall, id: string): Promise<Operation> {
  let operation = await findLatestAttempt(repo.db, id);
  const result = operation?.verdict?.state === 'done' ? (operation.verdict as Published).result : undefined;
  const proposal = result?.proposalId ? await findProposal(repo.db, result.proposalId) : undefined;
  if (proposal?.owner !== requester.name) operation = await requireOwnOperation(repo, requester, id);
  // A proposal prints the ids of both its operations, and either will do.
  const integration = result?.integration && (await findLatestAttempt(repo.db, result.integration.operationId));
  return integration ?? (operation as Operation);
}

export const COMMIT_ROUTES: Route[] = [
  route({
    method: 'POST',
    path: '/commits',
    summary: 'Commit files with no clone, as a proposal: 200 once it has landed, 202 while it has not',
    access: ['push'],
    keyed: true,
    body: z.strictObject({
      path: z.string().describe('The directory whose main takes the commit.'),
      message: z
        .string()
        .trim()
        .min(1)
        .max(LONGEST_MESSAGE)
        .regex(/^[^\0]*$/, 'cannot hold a NUL'),
      author: z.strictObject({ name: identityPart, email: identityPart }),
      base: commitId
        .optional()
        .describe("The commit that the files were read from: the directory's, or the root's. By default the tip."),
      files: z.array(fileSchema).min(1),
      ...options,
    }),
    response: outcomeSchema,
    handle(call) {
      const { draft, wait, fence, path: directory, ...commit } = call.body;
      const path = call.path(directory);
      const files = commit.files.map((file) => editOf(call, file));
      const compose: Offer['compose'] = () => composeCommit(call.repo, { ...commit, path, files });
      // A caller who named no base does not mind who created the directory first.
      const madeAgainAfter = commit.base ? undefined : 'UNRELATED_HISTORY';
      return propose(call, { path, asked: commit, compose, madeAgainAfter }, { draft, wait, fence });
    },
  }),
  route({
    method: 'POST',
    path: '/operations/:id/revert',
    summary: 'Propose undoing a whole landing: 200 once that has landed, 202 while it has not',
    access: ['push'],
    keyed: true,
    params: z.object({ id: z.string() }),
    body: z.strictObject(options),
    response: outcomeSchema,
    async handle(call) {
      const landing = await requireOwnLanding(call, call.params.id);
      const compose: Offer['compose'] = () => composeRevert(call.repo, landing, call.requester.name);
      return propose(call, { path: landing.path, asked: { reverts: landing.operationId }, compose }, call.body);
    },
  }),
];
