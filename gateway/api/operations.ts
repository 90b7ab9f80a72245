import { pageOf } from '../../core/api/contract';
import type { OPERATIONS_API } from '../../core/api/operations';
import { isLimited, type Reader } from '../../core/scopes';
import { veilRefusal } from '../../core/veil';
import { pageOfAudit } from '../../db/journal';
import { findOperationIds, pageOfOperations, type OperationReport } from '../../db/operations';
import { cancelOperation, retryOperation } from '../../monorepo/operations/record';
import { findOwnOperation, NO_SUCH_OPERATION } from '../../monorepo/operations/requests';
import { orProblem } from '../problem';
import { awaitAnswer, verdictProblem } from './answers';
import type { Call, Handlers, Reply } from './router';

function describe(reader: Reader, { verdict, ...report }: OperationReport): Reply<'GET /operations/:id'> {
  const { landedCommit = null, rootCommit = null, result } = verdict?.state === 'done' ? verdict : {};
  const refusal = verdict && verdict.state !== 'done' ? veilRefusal(reader, verdict.refusal) : null;
  return { ...report, landedCommit, rootCommit: isLimited(reader) ? null : rootCommit, refusal, result };
}

async function show({
  repo,
  requester,
  params,
}: Call & { params: { id: string } }): Promise<Reply<'GET /operations/:id'>> {
  const [report] = await pageOfOperations(repo.db, { reader: requester, ids: [params.id] }, 1);
  return describe(requester, orProblem(report ?? NO_SUCH_OPERATION));
}

export const operationsHandlers: Handlers<typeof OPERATIONS_API> = {
  async 'GET /operations'({ repo, requester, around, query: { commit, cursor, limit, ...query } }) {
    const ids = commit === undefined ? undefined : await findOperationIds(repo.db, requester, commit.toLowerCase());
    const filter = { ...query, reader: requester, ids, path: around(query.path), before: cursor };
    const { items, next } = pageOf(await pageOfOperations(repo.db, filter, limit + 1), limit, ({ seq }) => seq);
    return { items: items.map((report) => describe(requester, report)), next };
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
