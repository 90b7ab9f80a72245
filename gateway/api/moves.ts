import type { MOVES_API } from '../../core/api/moves';
import { recordMove } from '../../monorepo/moves/request';
import { orProblem } from '../problem';
import { awaitAnswer, verdictProblem } from './answers';
import type { Handlers } from './router';

export const movesHandlers: Handlers<typeof MOVES_API> = {
  async 'POST /moves'(call) {
    const { repo, body, path } = call;
    const [from, to] = [path(body.from), path(body.to)];
    const { operation } = orProblem(await recordMove(repo, call, { ...body, from, to }));
    const { verdict, operationId } = await awaitAnswer(call, operation);
    if (verdict && verdict.state !== 'done') throw verdictProblem(verdict.refusal, { operationId });
    return { from, to, operationId, rootCommit: verdict?.rootCommit ?? '', notes: verdict?.notes ?? [] };
  },
};
