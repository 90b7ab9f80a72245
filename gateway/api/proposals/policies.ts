import { z } from 'zod';
import { deny } from '../../../core/access';
import { policySchema } from '../../../core/policy/document';
import { findPoliciesAround, listPolicyVersions, type PolicyVersion } from '../../../db/policy';
import { setPolicy } from '../../../monorepo/policy/facts';
import { orProblem } from '../../problem';
import { numberedPageQuery, pageOf, pageSchema, route, type Route } from '../route';

const versionSchema = z.object({
  path: z.string(),
  version: z.int(),
  document: policySchema,
  author: z.string(),
  createdAt: z.iso.datetime(),
});

export type PolicyVersionDocument = z.output<typeof versionSchema>;

const documentOf = (policy: PolicyVersion): PolicyVersionDocument => ({
  ...policy,
  createdAt: policy.createdAt.toISOString(),
});

export const POLICY_ROUTES: Route[] = [
  route({
    method: 'PUT',
    path: '/policies',
    summary: "Set a directory's policy; the document {} lifts it",
    access: ['admin'],
    query: z.object({ path: z.string().min(1) }),
    body: policySchema,
    response: versionSchema,
    async handle({ repo, requester, query, body, path }) {
      const directory = path(query.path);
      orProblem(deny(requester, 'admin', directory));
      return documentOf(orProblem(await setPolicy(repo, requester.name, directory, body)));
    },
  }),
  route({
    method: 'GET',
    path: '/policies',
    summary: 'List the policies in force at, above and below a directory',
    access: 'read',
    query: z.object({ path: z.string().default('/') }),
    response: pageSchema(versionSchema),
    async handle({ repo, query, path }) {
      return { items: (await findPoliciesAround(repo.db, [path(query.path)])).map(documentOf), next: null };
    },
  }),
  route({
    method: 'GET',
    path: '/policies/history',
    summary: "List every version of a directory's policy, newest first",
    access: 'read',
    query: z.object({ path: z.string().min(1), ...numberedPageQuery }),
    response: pageSchema(versionSchema),
    async handle({ repo, path, query: { cursor, limit, ...query } }) {
      const versions = await listPolicyVersions(repo.db, path(query.path), cursor, limit + 1);
      return pageOf(versions.map(documentOf), limit, ({ version }) => version);
    },
  }),
];
