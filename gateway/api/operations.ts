import { pageOf } from '../../core/api/contract';
import type { OPERATIONS_API } from '../../core/api/operations';
import { pageOfAudit } from '../../db/journal';
import { findOperationIds, pageOfOperations, type OperationReport } from '../../db/operations';
import { cancelOperation, retryOperation } from '../../monorepo/operations/record';
import { findOwnOperation, NO_SUCH_OPERATION } from '../../monorepo/operations/requests';
import { orProblem } from '../problem';
import { awaitAnswer, verdictProblem } from './answers';
import type { CallTo, Handlers, Reply } from './router';

function describe({ verdict, ...report }: OperationReport): Reply<'GET /operations/:id'> {
  const { landedCommit = null, rootCommit = null, result } = verdict?.state === 'done' ? verdict : {};
  const refusal = verdict && verdict.state !== 'done' ? verdict.refusal : null;
  return { ...report, landedCommit, rootCommit, refusal, result };
}

async function show({ repo, params }: CallTo<'GET /operations/:id'>): Promise<Reply<'GET /operations/:id'>> {
  const [report] = await pageOfOperations(repo.db, { ids: [params.id] }, 1);
  return describe(orProblem(report ?? NO_SUCH_OPERATION));
}

export const operationsHandlers: Handlers<typeof OPERATIONS_API> = {
  async 'GET /operations'({ repo, path, query: { commit, cursor, limit, ...query } }) {
    const ids = commit === undefined ? undefined : await findOperationIds(repo.db, commit.toLowerCase());
    const filter = { ...query, ids, path: path(query.path), before: cursor };
    const { items, next } = pageOf(await pageOfOperations(repo.db, filter, limit + 1), limit, ({ seq }) => seq);
    return { items: items.map(describe), next };
  },
  'GET /operations/:id': show,
  async 'POST /operations/:id/cancel'(call) {
    const { repo, requester, params } = call;
    const operation = orProblem(await findOwnOperation(repo, requester, params.id));
    orProblem(await cancelOperation(repo, requester.name, operation));
    return show(call);
  },
  async 'POST /operations/:id/retry'(call) {
    const { repo, requester, params } = call;
    const last = orProblem(await findOwnOperation(repo, requester, params.id));
    const { verdict, operationId } = await awaitAnswer(
      call,
      orProblem(await retryOperation(repo, requester.name, last)),
    );
    if (verdict && verdict.state !== 'done') throw verdictProblem(verdict.refusal, { operationId });
    return show(call);
  },
  async 'GET /audit'({ repo, path, query: { cursor, limit, ...query } }) {
    const filter = { ...query, path: path(query.path), before: cursor };
    return pageOf(await pageOfAudit(repo.db, filter, limit + 1), limit, ({ id }) => id);
  },
};
