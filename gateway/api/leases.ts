import { deny } from '../../core/access';
import type { LEASES_API } from '../../core/api/leases';
import { parseFilePath } from '../../core/paths';
import type { Lease } from '../../core/policy/leases';
import { denyListing, denyRead, reads } from '../../core/scopes';
import { findLeasesAround } from '../../db/policy';
import { retimeLease, takeLease } from '../../monorepo/policy/leases';
import { orProblem } from '../problem';
import type { Handlers, Reply } from './router';

const describe = (lease: Lease): Reply<'POST /leases'> => ({ ...lease, fencingToken: lease.id });

export const leasesHandlers: Handlers<typeof LEASES_API> = {
  async 'POST /leases'({ repo, requester, body }) {
    const scope = orProblem(parseFilePath(body.scope, repo.settings.limits));
    orProblem(denyRead(requester, scope) ?? deny(requester, 'push', scope));
    const wanted = { scope, mode: body.mode, holder: requester.name, reason: body.reason ?? null };
    return describe(orProblem(await takeLease(repo, requester, wanted, body.ttlSeconds)));
  },
  async 'GET /leases'({ repo, requester, query }) {
    const scope = orProblem(parseFilePath(query.path, repo.settings.limits));
    orProblem(denyListing(requester, scope));
    const leases = await findLeasesAround(repo.db, [scope]);
    return { items: leases.filter((lease) => reads(requester, lease.scope)).map(describe), next: null };
  },
  'POST /leases/:id/renew': async ({ repo, requester, params, body }) =>
    describe(orProblem(await retimeLease(repo, requester, params.id, body.ttlSeconds))),
  'DELETE /leases/:id': async ({ repo, requester, params }) =>
    describe(orProblem(await retimeLease(repo, requester, params.id, 0))),
};
