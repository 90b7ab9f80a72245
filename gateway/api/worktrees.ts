import { isIPv6 } from 'node:net';
import { pageOf } from '../../core/api/contract';
import type { WORKTREES_API } from '../../core/api/worktrees';
import { worktreeArchived, type UseRequest, type WorktreeChange } from '../../core/worktrees';
import type { Operation } from '../../db/operations';
import { pageOfWorktrees, type Worktree } from '../../db/worktrees';
import { outcomeUnknown } from '../../monorepo/operations/requests';
import { findMade, hold, inspectAll, recordChange, recordCreation, release } from '../../monorepo/worktrees/requests';
import { orProblem, Problem } from '../problem';
import { awaitAnswer } from './answers';
import type { Call, CallTo, Handlers, Reply } from './router';

type Changed = Reply<'POST /worktrees'>;
type Merged = Reply<'POST /worktrees/:id/merge'>;

const NO_STATUS = { status: null, problem: null };

function describe(worktree: Worktree): Reply<'POST /worktrees/:id/hold'> {
  const { holder = null, heldUntil = null } = worktree.isHeld ? worktree : {};
  return { ...worktree, holder, heldUntil, saved: worktree.tombstone?.saved ?? null };
}

/** Never from the Host header: every worktree of the directory would then send its token wherever one caller said. */
function serverUrl({ repo, ctx: { socket } }: Call): string {
  const address = (socket.localAddress ?? '').replace(/^::ffff:(?=\d+\.)/, '');
  return (
    repo.settings.worktrees.serverUrl ?? `http://${isIPv6(address) ? `[${address}]` : address}:${socket.localPort}`
  );
}

/** Waits for a change, and answers with the worktree as that left it. */
async function answerChange(call: Call, operation: Operation, worktreeId: string): Promise<Changed> {
  const { verdict, operationId } = await awaitAnswer(call, operation);
  if (verdict?.state !== 'done') throw new Problem(verdict?.refusal ?? outcomeUnknown(operationId), { operationId });
  const worktree = orProblem(await findMade(call.repo, worktreeId));
  return { ...verdict.result, ...describe(worktree), operationId, notes: verdict.notes ?? [] };
}

async function change(call: Call, id: string, kind: WorktreeChange, options: Partial<UseRequest>): Promise<Changed> {
  return answerChange(call, orProblem(await recordChange(call.repo, call, id, kind, options)).operation, id);
}

function merge(
  call: CallTo<'POST /worktrees/:id/merge'> | CallTo<'POST /worktrees/:id/update'>,
  kind: WorktreeChange,
): Promise<Merged> {
  return change(call, call.params.id, kind, { holder: call.body.holder ?? call.requester.name }) as Promise<Merged>;
}

export const worktreesHandlers: Handlers<typeof WORKTREES_API> = {
  async 'GET /worktrees'({ repo, query, path }) {
    const rows = await pageOfWorktrees(repo.db, { ...query, path: path(query.path) }, query.limit + 1);
    const { items, next } = pageOf(rows, query.limit, ({ seq }) => seq);
    const found = await inspectAll(repo, query.status ? items : []);
    return { items: items.map((item) => ({ ...describe(item), ...(found.get(item.id) ?? NO_STATUS) })), next };
  },
  async 'GET /worktrees/:id'({ repo, params: { id }, query }) {
    const worktree = orProblem(await findMade(repo, id));
    const found = await inspectAll(repo, query.status ? [worktree] : []);
    return { ...describe(worktree), ...(found.get(id) ?? NO_STATUS) };
  },
  'POST /worktrees/:id/hold': async ({ repo, requester, params, body }) =>
    describe(orProblem(await hold(repo, requester, params.id, body.ttlSeconds, body.holder))),
  'POST /worktrees/:id/release': async ({ repo, requester, params, body }) =>
    describe(orProblem(await release(repo, requester, params.id, body.holder))),
  async 'POST /worktrees'(call) {
    const { operation, isNew } = orProblem(await recordCreation(call.repo, call, call.body, serverUrl(call)));
    // A worktree's id is that of the operation that made it.
    const { operationId } = operation;
    const made = await answerChange(call, operation, operationId);
    if (made.state === 'archived') throw new Problem(worktreeArchived(operationId), { operationId });
    if (!isNew) call.ctx.status = 200;
    return made;
  },
  'POST /worktrees/:id/update': (call) => merge(call, 'updateWorktree'),
  'POST /worktrees/:id/merge': (call) => merge(call, 'mergeWorktree'),
  'POST /worktrees/:id/archive': (call) => change(call, call.params.id, 'archiveWorktree', call.body),
};
