import { randomUUID } from 'node:crypto';
import { resolve } from 'node:path';
import type { Requester } from '../../core/access';
import type { Shape } from '../../core/api';
import { parsePath, ROOT } from '../../core/paths';
import { isRefusal, refusal, type Refusal } from '../../core/refusal';
import { oneLine } from '../../core/text';
import {
  checkBase,
  checkName,
  denyWorktree,
  hostQueue,
  sourceOf,
  worktreeArchived,
  worktreeHeld,
  worktreeRetiring,
  type CreateRequest,
  type Inspected,
  type UseRequest,
  type WorktreeChange,
} from '../../core/worktrees';
import { findLatestAttempt } from '../../db/operations';
import { findLiveHosts, findWorktree, holdWorktree, releaseWorktree, type Worktree } from '../../db/worktrees';
import type { Monorepo } from '../monorepo';
import { recordOperation, type Recorded } from '../operations/record';
import { keyedIdentity, type Caller } from '../operations/requests';

const INSPECT_WAIT_MS = 60_000;

/** Finds a worktree whose creation has finished. It may have been archived since. */
export async function findMade({ db }: Monorepo, id: string): Promise<Worktree | Refusal> {
  const worktree = await findWorktree(db, id);
  if (worktree && worktree.state !== 'prepared' && worktree.state !== 'added') return worktree;
  return refusal('NOT_FOUND', 'There is no such worktree.', 'See: trunkline worktree list');
}

async function findOwn(repo: Monorepo, requester: Requester, id: string): Promise<Worktree | Refusal> {
  const worktree = await findMade(repo, id);
  return isRefusal(worktree) ? worktree : (denyWorktree(requester, worktree.path, worktree.owner) ?? worktree);
}

export async function recordCreation(
  repo: Monorepo,
  caller: Caller,
  asked: Shape<'POST /worktrees', 'body', 'output'>,
  serverUrl: string,
): Promise<Recorded | Refusal> {
  const { name, base } = asked;
  const { limits } = repo.settings;
  const checkout = asked.repo && resolve(asked.repo);
  const path =
    checkName(name) ?? (base === undefined ? base : checkBase(base)) ?? parsePath(asked.path ?? ROOT, limits);
  if (isRefusal(path)) return path;
  const denied = denyWorktree(caller.requester, checkout ? null : path);
  if (denied) return denied;
  const identity = keyedIdentity(repo, caller, 'createWorktree', [name, checkout, path, base, asked.host]);
  // A repeat belongs to the host of the first try, whichever are running now.
  const earlier = await findLatestAttempt<Partial<CreateRequest>>(repo.db, identity.operationId);
  const host = earlier?.request.host ?? (await chooseHost(repo, asked.host));
  if (isRefusal(host)) return host;
  const source = sourceOf(host, checkout, path);
  const request: CreateRequest = { name, repo: checkout, base, host, source, serverUrl };
  return recordOperation(repo.db, { ...identity, path, request }, { waitSeconds: limits.waitSeconds });
}

async function chooseHost({ db }: Monorepo, asked: string | undefined): Promise<string | Refusal> {
  const hosts = await findLiveHosts(db);
  const [host, another] = hosts.filter((name) => name === (asked ?? name));
  if (host && !another) return host;
  const choose = `Name one of these with --host: ${hosts.join(', ')}`;
  if (host) return refusal('HOST_REQUIRED', 'Several hosts keep worktrees.', choose);
  const message = `No worker is running on ${asked === undefined ? 'any host' : oneLine(asked)}.`;
  return refusal('HOST_AWAY', message, 'Start one: trunkline worker', ...(hosts[0] ? [choose] : []));
}

/** Records an update, a merge or an archive. */
export async function recordChange(
  repo: Monorepo,
  caller: Caller,
  worktreeId: string,
  kind: WorktreeChange,
  options: Partial<UseRequest>,
): Promise<Recorded | Refusal> {
  const worktree = await findOwn(repo, caller.requester, worktreeId);
  if (isRefusal(worktree)) return worktree;
  const { host } = worktree;
  const path = worktree.path ?? ROOT;
  const request: UseRequest = { ...options, worktreeId, host, source: sourceOf(host, worktree.repo, path) };
  const { waitSeconds } = repo.settings.limits;
  return recordOperation(repo.db, { ...keyedIdentity(repo, caller, kind, request), path, request }, { waitSeconds });
}

/** Takes or renews a worktree's lease. */
export async function hold(
  repo: Monorepo,
  requester: Requester,
  id: string,
  ttlSeconds: number,
  holder = requester.name,
): Promise<Worktree | Refusal> {
  const own = await findOwn(repo, requester, id);
  if (isRefusal(own)) return own;
  const isTaken = await holdWorktree(repo.db, id, holder, ttlSeconds);
  const now = await findMade(repo, id);
  if (isTaken || isRefusal(now)) return now;
  if (now.state === 'archived') return worktreeArchived(id);
  return now.state === 'retiring' ? worktreeRetiring(id) : worktreeHeld(now);
}

export async function release(
  repo: Monorepo,
  requester: Requester,
  id: string,
  holder = requester.name,
): Promise<Worktree | Refusal> {
  const own = await findOwn(repo, requester, id);
  if (isRefusal(own)) return own;
  const isFree = await releaseWorktree(repo.db, id, holder);
  const now = await findMade(repo, id);
  return isFree || isRefusal(now) ? now : worktreeHeld(now);
}

/** The status of each worktree that is not archived, by id. A host that is away costs only its own worktrees' status. */
export async function inspectAll(repo: Monorepo, worktrees: Worktree[]): Promise<Map<string, Inspected>> {
  const standing = worktrees.filter(({ state }) => state !== 'archived');
  const live = await findLiveHosts(repo.db);
  const found = new Map<string, Inspected>();
  const askHost = async (host: string): Promise<void> => {
    const ids = standing.filter((worktree) => worktree.host === host).map(({ id }) => id);
    const answers = live.includes(host) ? await inspectOn(repo, host, ids) : null;
    const silence = { status: null, problem: `${host} does not answer.` };
    ids.forEach((id, index) => found.set(id, answers?.[index] ?? silence));
  };
  await Promise.all([...new Set(standing.map(({ host }) => host))].map(askHost));
  return found;
}

async function inspectOn({ workflows, log }: Monorepo, host: string, ids: string[]): Promise<Inspected[] | null> {
  const { client, settings } = workflows;
  try {
    const handle = await workflows.call(() =>
      client.workflow.start('inspectWorktrees', {
        workflowId: `inspect-${randomUUID()}`,
        taskQueue: settings.taskQueue,
        workflowTaskTimeout: settings.worker.workflowTaskTimeout,
        args: [hostQueue(settings.taskQueue, host), ids, INSPECT_WAIT_MS],
      }),
    );
    return (await client.withDeadline(Date.now() + INSPECT_WAIT_MS, () => handle.result())) as Inspected[] | null;
  } catch (error) {
    log.warn({ err: error, host }, 'cannot inspect worktrees');
    return null;
  }
}
