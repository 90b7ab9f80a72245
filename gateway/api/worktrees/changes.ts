import { isIPv6 } from 'node:net';
import { resolve } from 'node:path';
import { z } from 'zod';
import type { Done } from '../../../core/operations';
import { ROOT, type RepoPath } from '../../../core/paths';
import { refusal } from '../../../core/refusal';
import { oneLine } from '../../../core/text';
import {
  checkBase,
  checkName,
  denyWorktree,
  sourceOf,
  worktreeArchived,
  type CreateRequest,
  type UseRequest,
  type WorktreeChange,
} from '../../../core/worktrees';
import { findLatestAttempt, type NewOperation } from '../../../db/operations';
import { findLiveHosts, type Worktree } from '../../../db/worktrees';
import { recordOperation } from '../../../monorepo/operations/record';
import { orProblem, Problem } from '../../problem';
import { awaitAnswer, keyedIdentity, requireDone } from '../operation';
import { route, type Call, type Route } from '../route';
import { describe, requireWorktree, worktreeSchema } from './describe';

type AnyCall = Call<unknown, unknown, unknown>;
type CallOnOne = Call<{ id: string }, unknown, unknown>;

export const idParams = z.object({ id: z.string() });
export const holderField = z
  .string()
  .regex(/^\w[\w.@:-]{0,127}$/, 'takes up to 128 letters, digits and . _ @ : -')
  .optional()
  .describe("Tells apart agents that share a token. The default is the token's name");

const changedSchema = worktreeSchema.extend({ operationId: z.string(), notes: z.array(z.string()) });
const mergedSchema = changedSchema.extend({ merged: z.string(), head: z.string() });
export type ChangedAnswer = z.output<typeof changedSchema>;
export type MergedAnswer = z.output<typeof mergedSchema>;

const createBody = z
  .strictObject({
    name: z.string(),
    path: z.string().min(1).optional().describe('A directory of the monorepo'),
    repo: z
      .string()
      .regex(/^\/\P{Cc}{0,4095}$/u, 'takes an absolute path')
      .transform((path) => resolve(path))
      .optional()
      .describe('A checkout under a worktree root'),
    base: z.string().optional(),
    host: z.string().optional(),
  })
  .refine(({ path, repo }) => (path === undefined) !== (repo === undefined), 'give either path or repo');

async function perform(call: AnyCall, wanted: NewOperation): Promise<{ done: Done; isNew: boolean }> {
  const { db, settings } = call.repo;
  const recorded = orProblem(await recordOperation(db, wanted, { waitSeconds: settings.limits.waitSeconds }));
  return { done: requireDone(await awaitAnswer(call, recorded.operation), {}, []), isNew: recorded.isNew };
}

async function chooseHost({ repo }: AnyCall, asked: string | undefined): Promise<string> {
  const hosts = await findLiveHosts(repo.db);
  const [host, another] = hosts.filter((name) => name === (asked ?? name));
  if (host && !another) return host;
  const choose = `Name one of these with --host: ${hosts.join(', ')}`;
  if (host) throw new Problem(refusal('HOST_REQUIRED', 'Several hosts keep worktrees.', choose));
  const message = `No worker is running on ${asked === undefined ? 'any host' : oneLine(asked)}.`;
  throw new Problem(refusal('HOST_AWAY', message, 'Start one: trunkline worker', ...(hosts[0] ? [choose] : [])));
}

/** Never from the Host header: every worktree of the directory would then send its token wherever one caller said. */
function serverUrl({ repo, ctx }: AnyCall): string {
  const address = (ctx.socket.localAddress ?? '').replace(/^::ffff:(?=\d+\.)/, '');
  return (
    repo.settings.worktrees.serverUrl ?? `http://${isIPv6(address) ? `[${address}]` : address}:${ctx.socket.localPort}`
  );
}

async function createWorktree(call: Call<unknown, unknown, z.output<typeof createBody>>): Promise<ChangedAnswer> {
  const { name, repo, base } = call.body;
  orProblem(checkName(name) ?? (base === undefined ? undefined : checkBase(base)));
  const path: RepoPath = call.body.path === undefined ? ROOT : call.path(call.body.path);
  orProblem(denyWorktree(call.requester, repo ? null : path));
  const identity = keyedIdentity(call, 'createWorktree', [name, repo, path, base, call.body.host]);
  const { operationId } = identity;
  // A repeat belongs to the host of the first try, whichever are running now.
  const earlier = await findLatestAttempt<Partial<CreateRequest>>(call.repo.db, operationId);
  const host = earlier?.request.host ?? (await chooseHost(call, call.body.host));
  const request: CreateRequest = {
    name,
    repo,
    base,
    host,
    source: sourceOf(host, repo, path),
    serverUrl: serverUrl(call),
  };
  const { done, isNew } = await perform(call, { ...identity, path, request });
  const worktree = await requireWorktree(call.repo, operationId);
  if (worktree.state === 'archived') throw new Problem(worktreeArchived(operationId), { operationId });
  call.ctx.status = isNew ? 201 : 200;
  return { ...describe(worktree), operationId, notes: done.notes ?? [] };
}

export async function requireOwn(call: CallOnOne): Promise<Worktree> {
  const worktree = await requireWorktree(call.repo, call.params.id);
  orProblem(denyWorktree(call.requester, worktree.path, worktree.owner));
  return worktree;
}

async function change(call: CallOnOne, kind: WorktreeChange, options: Partial<UseRequest>): Promise<ChangedAnswer> {
  const { id, host, repo, ...worktree } = await requireOwn(call);
  const path = worktree.path ?? ROOT;
  const request: UseRequest = { ...options, worktreeId: id, host, source: sourceOf(host, repo, path) };
  const identity = keyedIdentity(call, kind, request);
  const { done } = await perform(call, { ...identity, path, request });
  const now = describe(await requireWorktree(call.repo, id));
  return { ...done.result, ...now, operationId: identity.operationId, notes: done.notes ?? [] };
}

function mergeRoute(verb: 'update' | 'merge', summary: string): Route {
  return route({
    method: 'POST',
    path: `/worktrees/:id/${verb}`,
    summary,
    access: ['worktree'],
    keyed: true,
    params: idParams,
    body: z.strictObject({ holder: holderField }),
    response: mergedSchema,
    handle: (call) =>
      change(call, `${verb}Worktree`, { holder: call.body.holder ?? call.requester.name }) as Promise<MergedAnswer>,
  });
}

export const CHANGE_ROUTES: Route[] = [
  route({
    method: 'POST',
    path: '/worktrees',
    summary:
      'Make a worktree of a monorepo directory or of a checkout; a repeat answers 200, or 410 once it is archived',
    access: ['worktree'],
    keyed: true,
    status: 201,
    body: createBody,
    response: changedSchema,
    handle: createWorktree,
  }),
  mergeRoute('update', "Merge a worktree's base into it"),
  mergeRoute('merge', "Merge a worktree's branch into its base"),
  route({
    method: 'POST',
    path: '/worktrees/:id/archive',
    summary: 'Remove a worktree and its branch; 409 if work could be lost',
    access: ['worktree'],
    keyed: true,
    params: idParams,
    body: z.strictObject({
      force: z.boolean().default(false).describe('Save unsaved work under a ref instead of refusing'),
      discardIgnored: z.boolean().default(false).describe('Delete ignored files for good'),
    }),
    response: changedSchema,
    handle: (call) => change(call, 'archiveWorktree', call.body),
  }),
];
