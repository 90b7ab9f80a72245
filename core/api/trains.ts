import { z } from 'zod';
import { RUN_STATES, TRY_OUTCOMES } from '../trains/runs';
import { idParams, numberedPageQuery, pageSchema, timestamp, type Contracts } from './contract';

const LONGEST_POLL_SECONDS = 300;

const run = z.object({
  id: z.int(),
  check: z.string(),
  path: z.string().describe('The directory of the policy that requires the check.'),
  subject: z.string().describe("The root's tree, pruned to the check's footprint."),
  before: z.string().nullable().describe('For an incremental check: the same, before the change or batch.'),
  commit: z.string().describe('A commit of the subject, which can be fetched from / until the run has passed.'),
  state: z.enum(RUN_STATES),
  flaky: z.boolean().describe('It passed after a failure.'),
  exitCode: z.int().nullable(),
  reason: z.string().nullable().describe('Why its last try did not pass.'),
  try: z.int().describe('How many times a runner has taken it.'),
  proposals: z.array(z.int()).describe('Those that it tests.'),
  runner: z.string().nullable(),
  landed: z.boolean().describe('Whether a landing has relied on its pass.'),
  createdAt: timestamp,
  startedAt: timestamp.nullable(),
  finishedAt: timestamp.nullable(),
});

const rider = z.object({
  position: z.int().describe('From 1.'),
  proposalId: z.int(),
  title: z.string(),
  owner: z.string(),
  state: z.enum(['waiting', 'parent', 'conflict', 'testing', 'failed', 'ready']),
  reason: z.string().describe('What it waits for.'),
  conflictsWith: z.int().nullable(),
  subject: z.string().nullable().describe('The predicted tree, once it is within the window.'),
  run: run.pick({ id: true, state: true }).nullable().describe("Its own, or its batch's."),
  since: timestamp,
});

const train = z.object({
  check: z.string(),
  path: z.string(),
  branch: z
    .object({ path: z.string(), name: z.string() })
    .nullable()
    .describe('A protected branch has a train of its own while it has riders. Null for main.'),
  footprint: z.array(z.string()),
  window: z.int(),
  batch: z.int(),
  jobs: z.int().nullable().describe('How many runs the live runners can have at once. Null for an outside CI.'),
  hint: z.string().optional().describe('With no runner at work: the command that starts one.'),
  riders: z.array(rider),
});

const waitSeconds = z.number().min(0).max(LONGEST_POLL_SECONDS).default(0);
const ofTry = { try: z.int32().min(1) };
const line = z.string().regex(/^\P{Cc}{1,200}$/u, 'takes up to 200 characters on one line');
const stop = z.object({ stop: z.boolean().describe("The try is no longer this runner's.") });

export const TRAINS_API = {
  'GET /trains': {
    summary: "List the trains that govern a directory, with each one's riders in order",
    access: 'read',
    scope: 'filtered',
    query: z.strictObject({ path: z.string().default('/') }),
    response: pageSchema(train),
  },
  'GET /runners': {
    summary: 'List the runners at work',
    access: ['admin'],
    scope: 'root',
    response: pageSchema(
      z.object({
        name: z.string(),
        token: z.string(),
        paths: z.array(z.string()),
        jobs: z.int().describe('How many runs it can have at once.'),
        running: z.array(run.pick({ id: true, check: true, path: true })),
      }),
    ),
  },
  'GET /runs': {
    summary: 'List runs, newest first',
    access: 'read',
    scope: 'filtered',
    query: z.strictObject({
      proposal: idParams.shape.id.optional(),
      path: z.string().optional().describe('Of the policies at or below this directory.'),
      check: z.string().optional(),
      state: z.enum(RUN_STATES).optional(),
      ...numberedPageQuery,
    }),
    response: pageSchema(run),
  },
  'GET /runs/:id': { summary: 'Show a run', access: 'read', scope: 'filtered', params: idParams, response: run },
  'GET /runs/:id/log': {
    summary: "Read a run's log, or follow it until the run ends",
    access: 'read',
    scope: 'filtered',
    params: idParams,
    query: z.strictObject({
      offset: numberedPageQuery.cursor.describe('How many bytes to skip.'),
      follow: z.stringbool().default(false),
    }),
    response: 'text/plain',
  },
  'POST /runs/:id/retry': {
    summary: 'Run a failed or cancelled run again; if it passes, the proposals that it rejected land',
    access: ['push', 'review'],
    scope: 'filtered',
    params: idParams,
    response: run,
  },
  'POST /runs/:id/cancel': {
    summary: 'Stop a run, and reject the proposal that needs it',
    access: ['push', 'review'],
    scope: 'filtered',
    params: idParams,
    response: run,
  },
  'POST /runs/claim': {
    summary: 'Take the next queued run, waiting for one if need be',
    access: ['runner'],
    scope: 'filtered',
    body: z.strictObject({
      runner: line.describe('A random id of this process.'),
      name: line,
      jobs: z.int().min(1).max(1024).describe('How many runs this process has at once.'),
      waitSeconds,
    }),
    response: z.object({
      run: run
        .pick({ id: true, try: true, check: true, path: true, commit: true, subject: true })
        .extend({
          command: z.string(),
          origin: z.string().describe('The directory at whose URL this token can fetch the commit.'),
          footprint: z.array(z.string()),
          incremental: z.boolean(),
          network: z.boolean(),
          timeoutSeconds: z.number(),
          silenceSeconds: z.number().describe('With no heartbeat for this long, the run is queued again.'),
        })
        .nullable(),
    }),
  },
  'POST /runs/:id/heartbeat': {
    summary: 'Keep a try, and wait to hear whether to stop',
    access: ['runner'],
    scope: 'filtered',
    params: idParams,
    body: z.strictObject({ ...ofTry, began: z.boolean().describe('The command has started.'), waitSeconds }),
    response: stop,
  },
  'POST /runs/:id/log': {
    summary: "Add to a try's log",
    access: ['runner'],
    scope: 'filtered',
    params: idParams,
    body: z.strictObject({ ...ofTry, part: z.int32().min(0).describe('From 0.'), text: z.string() }),
    response: stop,
  },
  'POST /runs/:id/result': {
    summary: 'Say how a try ended',
    access: ['runner'],
    scope: 'filtered',
    params: idParams,
    body: z
      .strictObject({
        ...ofTry,
        outcome: z.enum(TRY_OUTCOMES),
        exitCode: z.int32().nullish(),
        reason: z.string().max(4000).optional(),
      })
      .refine(
        ({ outcome, exitCode }) => outcome !== 'exited' || typeof exitCode === 'number',
        'exited takes an exitCode',
      ),
    response: run,
  },
} satisfies Contracts;
