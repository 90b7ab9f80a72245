import { z } from 'zod';
import { deny } from '../../../core/access';
import { parseFilePath, type RepoPath } from '../../../core/paths';
import type { Lease } from '../../../core/policy/leases';
import { PROPOSAL_LIFE_SECONDS } from '../../../core/proposals/rules';
import { findLeasesAround } from '../../../db/policy';
import type { Monorepo } from '../../../monorepo/monorepo';
import { retimeLease, takeLease } from '../../../monorepo/policy/leases';
import { orProblem } from '../../problem';
import { pageSchema, route, type Route } from '../route';
import { idParams } from './document';

const mode = z.enum(['soft', 'exclusive']);
const ttlSeconds = z.number().positive().max(PROPOSAL_LIFE_SECONDS);

const leaseSchema = z.object({
  id: z.int(),
  fencingToken: z.int(),
  scope: z.string(),
  mode,
  holder: z.string(),
  reason: z.string().nullable(),
  expiresAt: z.iso.datetime(),
});

export type LeaseDocument = z.output<typeof leaseSchema>;

function documentOf(lease: Lease): LeaseDocument {
  return { ...lease, fencingToken: lease.id, expiresAt: lease.expiresAt.toISOString() };
}

function scopeOf({ settings }: Monorepo, text: string): RepoPath {
  return orProblem(parseFilePath(text, settings.limits));
}

export const LEASE_ROUTES: Route[] = [
  route({
    method: 'POST',
    path: '/leases',
    summary: 'Claim a file or directory for a time',
    access: ['push'],
    status: 201,
    body: z.strictObject({ scope: z.string().min(1), mode, ttlSeconds, reason: z.string().max(200).optional() }),
    response: leaseSchema,
    async handle({ repo, requester, body }) {
      const scope = scopeOf(repo, body.scope);
      orProblem(deny(requester, 'push', scope));
      const wanted = { scope, mode: body.mode, holder: requester.name, reason: body.reason ?? null };
      return documentOf(orProblem(await takeLease(repo, wanted, body.ttlSeconds)));
    },
  }),
  route({
    method: 'GET',
    path: '/leases',
    summary: 'List the live leases at, above and below a path',
    access: 'read',
    query: z.object({ path: z.string().default('/') }),
    response: pageSchema(leaseSchema),
    async handle({ repo, query }) {
      return { items: (await findLeasesAround(repo.db, [scopeOf(repo, query.path)])).map(documentOf), next: null };
    },
  }),
  route({
    method: 'POST',
    path: '/leases/:id/renew',
    summary: 'Give a live lease a new time; it keeps its fencing token',
    access: ['push'],
    params: idParams,
    body: z.strictObject({ ttlSeconds }),
    response: leaseSchema,
    async handle({ repo, requester, params, body }) {
      return documentOf(orProblem(await retimeLease(repo, requester, params.id, body.ttlSeconds)));
    },
  }),
  route({
    method: 'DELETE',
    path: '/leases/:id',
    summary: 'Release a lease',
    access: ['push'],
    params: idParams,
    response: leaseSchema,
    async handle({ repo, requester, params }) {
      return documentOf(orProblem(await retimeLease(repo, requester, params.id, 0)));
    },
  }),
];
