import type { BRANCHES_API } from '../../core/api/branches';
import { pageOf } from '../../core/api/contract';
import type { Branch } from '../../core/branches';
import { pageOfBranches } from '../../db/branches';
import { deleteBranch } from '../../monorepo/branches/delete';
import { findBranchRules } from '../../monorepo/policy/branches';
import { proposeBackport } from '../../monorepo/proposals/submit';
import { refuseOldPath } from '../../monorepo/views/redirects';
import { orProblem } from '../problem';
import { answerLanding } from './proposals';
import type { Handlers, Reply } from './router';

const describe = (branch: Branch): Reply<'DELETE /branches/:name'> => ({ ...branch, protected: branch.isProtected });

export const branchesHandlers: Handlers<typeof BRANCHES_API> = {
  async 'GET /branches'({ repo, requester, path, query: { cursor = '', limit, ...query } }) {
    const directory = path(query.path);
    orProblem(await refuseOldPath(repo, requester, directory));
    const [found, rules] = await Promise.all([
      pageOfBranches(repo.db, directory, cursor, limit + 1),
      findBranchRules(repo.db, directory),
    ]);
    const { items, next } = pageOf(found, limit, ({ ref }) => ref);
    return { items: items.map(describe), next, enabled: rules.areOn };
  },
  'DELETE /branches/:name': async ({ repo, requester, params, query, path }) =>
    describe(orProblem(await deleteBranch(repo, requester, path(query.path), params.name))),
  'POST /operations/:id/backport'(call) {
    const { repo, params, body } = call;
    const path = body.path === undefined ? undefined : call.path(body.path);
    return answerLanding(call, proposeBackport(repo, call, params.id, { ...body, path }));
  },
};
