import { z } from 'zod';
import { hasRole, type Requester } from '../../../core/access';
import { refusal } from '../../../core/refusal';
import {
  findLatestAttempt,
  findOperationIds,
  OPERATION_STATES,
  pageOfOperations,
  type Operation,
  type OperationReport,
} from '../../../db/operations';
import type { Monorepo } from '../../../monorepo/monorepo';
import { cancelOperation, retryOperation } from '../../../monorepo/operations/record';
import { notFound, orProblem, Problem } from '../../problem';
import { awaitAnswer, requireDone } from '../operation';
import { numberedPageQuery, pageOf, pageSchema, refusalSchema, route, type Route } from '../route';
import { requireAdmin } from './admin';

export const operationSchema = z.object({
  id: z.string(),
  kind: z.string(),
  state: z.enum(OPERATION_STATES),
  attempt: z.int(),
  path: z.string(),
  requester: z.string(),
  pushedCommit: z.string().nullable(),
  landedCommit: z.string().nullable(),
  rootCommit: z.string().nullable(),
  refusal: refusalSchema.nullable(),
  result: z.record(z.string(), z.unknown()).optional().describe('Whatever else this kind of operation answers with.'),
  createdAt: z.iso.datetime(),
  finishedAt: z.iso.datetime().nullable(),
});

export type OperationDocument = z.output<typeof operationSchema>;

const params = z.object({ id: z.string() });

function documentOf({ verdict, createdAt, finishedAt, ...report }: OperationReport): OperationDocument {
  const done = verdict?.state === 'done' ? verdict : undefined;
  return {
    ...report,
    landedCommit: done?.landedCommit ?? null,
    rootCommit: done?.rootCommit ?? null,
    refusal: verdict && verdict.state !== 'done' ? verdict.refusal : null,
    result: done?.result,
    createdAt: createdAt.toISOString(),
    finishedAt: finishedAt?.toISOString() ?? null,
  };
}

function noSuchOperation(): Problem {
  return notFound('No operation has that id.', 'Find one by its commit: trunkline op find COMMIT');
}

export async function describeOperation({ db }: Monorepo, id: string): Promise<OperationDocument> {
  const [report] = await pageOfOperations(db, { ids: [id] }, 1);
  if (!report) throw noSuchOperation();
  return documentOf(report);
}

/** The operation's latest attempt, for its own requester or an admin of its path. */
export async function requireOwnOperation({ db }: Monorepo, requester: Requester, id: string): Promise<Operation> {
  const operation = await findLatestAttempt(db, id);
  if (!operation) throw noSuchOperation();
  if (operation.requester === requester.name) return operation;
  if (!hasRole(requester, 'admin')) {
    const message = `Operation ${id} belongs to ${operation.requester}.`;
    throw new Problem(refusal('NOT_OWNER', message, 'Use that token, or ask an admin.'));
  }
  requireAdmin(requester, [operation.path]);
  return operation;
}

export const OPERATION_ROUTES: Route[] = [
  route({
    method: 'GET',
    path: '/operations',
    summary: 'List operations, newest first, each as its latest attempt',
    access: 'read',
    query: z.object({
      commit: z
        .string()
        .regex(/^[0-9a-fA-F]{7,40}$/, 'takes 7 to 40 hex digits')
        .optional()
        .describe('The pushed tip, or any commit that the landing made.'),
      path: z.string().optional().describe('At or below this directory.'),
      state: z.enum(OPERATION_STATES).optional(),
      kind: z.string().optional(),
      requester: z.string().optional(),
      ...numberedPageQuery,
    }),
    response: pageSchema(operationSchema),
    async handle({ repo, path, query: { commit, cursor, limit, ...query } }) {
      const ids = commit === undefined ? undefined : await findOperationIds(repo.db, commit.toLowerCase());
      const filter = { ...query, ids, path: query.path === undefined ? undefined : path(query.path), before: cursor };
      const { items, next } = pageOf(await pageOfOperations(repo.db, filter, limit + 1), limit, ({ seq }) => seq);
      return { items: items.map(documentOf), next };
    },
  }),
  route({
    method: 'GET',
    path: '/operations/:id',
    summary: 'Show how an operation stands, or how it ended',
    access: 'read',
    params,
    response: operationSchema,
    handle: ({ repo, params }) => describeOperation(repo, params.id),
  }),
  route({
    method: 'POST',
    path: '/operations/:id/cancel',
    summary: 'Withdraw an operation that has not begun to take effect',
    access: ['push', 'review', 'worktree'],
    params,
    response: operationSchema,
    async handle({ repo, requester, params: { id } }) {
      orProblem(await cancelOperation(repo, requester.name, await requireOwnOperation(repo, requester, id)));
      return describeOperation(repo, id);
    },
  }),
  route({
    method: 'POST',
    path: '/operations/:id/retry',
    summary: 'Run a failed or cancelled operation again, and answer with the real outcome',
    access: ['push', 'review', 'worktree'],
    params,
    response: operationSchema,
    async handle(call) {
      const { repo, requester, params } = call;
      const last = await requireOwnOperation(repo, requester, params.id);
      const outcome = await awaitAnswer(call, orProblem(await retryOperation(repo, requester.name, last)));
      if (outcome.state !== 'blocked') requireDone(outcome);
      return describeOperation(repo, params.id);
    },
  }),
];
