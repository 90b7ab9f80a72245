import { z } from 'zod';
import { OPERATION_STATES } from '../operations';
import { numberedPageQuery, pageSchema, refusalSchema, timestamp, type Contracts } from './contract';

const operation = z.object({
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
  createdAt: timestamp,
  finishedAt: timestamp.nullable(),
});

const auditEntry = z.object({
  id: z.int(),
  at: timestamp,
  actor: z.string(),
  action: z.string(),
  path: z.string().nullable(),
  operationId: z.string().nullable(),
  detail: z.record(z.string(), z.unknown()).nullable(),
});

export const OPERATIONS_API = {
  'GET /operations': {
    summary: 'List operations, newest first, each as its latest attempt',
    access: 'read',
    scope: 'filtered',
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
    response: pageSchema(operation),
  },
  'GET /operations/:id': {
    summary: 'Show how an operation stands, or how it ended',
    access: 'read',
    scope: 'filtered',
    response: operation,
  },
  'POST /operations/:id/cancel': {
    summary: 'Withdraw an operation that has not begun to take effect',
    access: ['push', 'review', 'worktree'],
    scope: 'filtered',
    response: operation,
  },
  'POST /operations/:id/retry': {
    summary: 'Run a failed or cancelled operation again, and answer with the real outcome',
    access: ['push', 'review', 'worktree'],
    scope: 'filtered',
    response: operation,
  },
  'GET /audit': {
    summary: 'Read the audit log, newest first',
    access: ['admin'],
    scope: 'root',
    query: z.object({
      actor: z.string().optional(),
      action: z.string().optional().describe('Such as queue.paused, or queue for all that begin with it.'),
      path: z.string().optional().describe('At or below this directory.'),
      operationId: z.string().optional(),
      ...numberedPageQuery,
    }),
    response: pageSchema(auditEntry),
  },
} satisfies Contracts;
