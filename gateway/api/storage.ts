import { randomUUID } from 'node:crypto';
import { WorkflowFailedError } from '@temporalio/client';
import { rootCause } from '@temporalio/common';
import { z } from 'zod';
import { refusal, type Refusal } from '../../core/refusal';
import type { GcOptions, GcReport, RepackOptions, RepackReport } from '../../core/storage';
import { oneLine } from '../../core/text';
import { findUpkeep } from '../../db/storage';
import { sizeOf, takeInventory } from '../../git/storage/inventory';
import { orProblem, Problem } from '../problem';
import { requireAdmin } from './operator/admin';
import { route, type Call, type Route } from './route';

const NO_WORKER = refusal(
  'NO_WORKER',
  'Temporal cannot be reached, or no worker is running.',
  'find out which:  trunkline doctor',
);

/** Runs the same workflow as the schedule does, and waits for it. A client that hangs up cancels nothing. */
async function runNow<Report>(
  { repo: { workflows }, ctx, requester, signal }: Call<unknown, unknown, unknown>,
  job: 'gc' | 'repack',
  options: GcOptions | RepackOptions,
): Promise<Report> {
  requireAdmin(requester);
  const { client, settings } = workflows;
  if (!(await workflows.hasWorker().catch(() => false))) throw new Problem(NO_WORKER);
  ctx.req.socket.setTimeout(0);
  const handle = await workflows.call(() =>
    client.workflow.start(job, {
      workflowId: `${job}-${randomUUID()}`,
      taskQueue: settings.taskQueue,
      workflowTaskTimeout: settings.worker.workflowTaskTimeout,
      args: [settings.steps, options],
      staticSummary: `${job} by \`${requester.name}\``,
    }),
  );
  const report = (await client.withAbortSignal(signal, () => handle.result()).catch(explainFailure)) as
    Report | Refusal;
  return orProblem(report);
}

function explainFailure(error: unknown): never {
  if (!(error instanceof WorkflowFailedError)) throw error;
  const message = `It kept failing: ${oneLine(rootCause(error.cause) ?? error.message)}`;
  throw new Problem(refusal('UPKEEP_FAILED', message, 'look for damage:  trunkline verify'));
}

export const STORAGE_ROUTES: Route[] = [
  route({
    method: 'GET',
    path: '/storage',
    summary: 'Count the files and bytes of the object store',
    access: ['admin'],
    response: z.object({ looseObjects: z.int(), packs: z.int(), bytes: z.int(), freeBytes: z.int() }),
    handle: async ({ repo: { store } }) => ({
      ...sizeOf(await takeInventory(store.objectsDir)),
      freeBytes: store.freeBytes(),
    }),
  }),
  route({
    method: 'GET',
    path: '/storage/progress',
    summary: 'Say what the running repack, GC or backup is doing',
    access: ['admin'],
    response: z.object({ progress: z.string().nullable() }),
    handle: async ({ repo }) => ({ progress: (await findUpkeep(repo.db)) ?? null }),
  }),
  route({
    method: 'POST',
    path: '/repack',
    summary: 'Pack loose objects, merge small packs and extend the commit-graph, now',
    access: ['admin'],
    response: z.object({ packedObjects: z.int(), mergedPacks: z.int(), clearedLeftovers: z.int() }),
    handle: (call) => runNow<RepackReport>(call, 'repack', { force: true }),
  }),
  route({
    method: 'POST',
    path: '/gc',
    summary: 'Delete the objects that nothing needs and that are older than the grace',
    access: ['admin'],
    body: z.strictObject({ graceSeconds: z.number().min(0).optional(), dryRun: z.boolean().optional() }),
    response: z.object({
      dryRun: z.boolean(),
      graceSeconds: z.number(),
      reachableObjects: z.int(),
      sparedObjects: z.int(),
      removedObjects: z.int(),
      removedBytes: z.int(),
    }),
    handle: (call) => runNow<GcReport>(call, 'gc', { ...call.body, actor: call.requester.name }),
  }),
];
