import { deny } from '../../core/access';
import { pageOf } from '../../core/api/contract';
import type { POLICY_API } from '../../core/api/policy';
import { sumUpIssues } from '../../core/issues';
import { peopleIn } from '../../core/policy/document';
import { policyWarnings } from '../../core/policy/people';
import { statementSchema, type Statement } from '../../core/policy/statement';
import { inputsOf } from '../../core/trains/checks';
import { veilPolicy } from '../../core/veil';
import { findPoliciesAround, listPolicyVersions } from '../../db/policy';
import { findStrangers } from '../../db/tokens';
import { submitAttestation } from '../../monorepo/policy/attestations';
import { setPolicy } from '../../monorepo/policy/facts';
import { requireAdmin } from '../auth';
import { badRequest, orProblem } from '../problem';
import { requireProposal } from './proposals';
import type { Handlers } from './router';

function parseStatement(statement: string, proposalId: number): Statement {
  let value: unknown;
  try {
    value = JSON.parse(statement);
  } catch {
    throw badRequest('statement: takes JSON, as the text that was signed.');
  }
  const { data, error } = statementSchema.safeParse(value);
  if (error) throw badRequest(`statement: ${sumUpIssues(error)}`);
  if (data.proposal !== proposalId)
    throw badRequest(`statement: is about proposal ${data.proposal}, not ${proposalId}.`);
  return data;
}

export const policyHandlers: Handlers<typeof POLICY_API> = {
  async 'PUT /policies'({ repo, requester, query, body, path }) {
    const directory = path(query.path);
    // An input puts a gate on its path, as a policy there would.
    for (const input of body.requiredChecks?.flatMap(inputsOf) ?? []) requireAdmin(requester, input);
    const saved = orProblem(await setPolicy(repo, requireAdmin(requester, directory), directory, body));
    const isLifted = Object.keys(body).length === 0;
    return {
      ...saved,
      warnings: isLifted ? [] : policyWarnings(directory, await findStrangers(repo.db, peopleIn(body))),
    };
  },
  async 'GET /policies'({ repo, requester, query, around }) {
    const policies = await findPoliciesAround(repo.db, [around(query.path)]);
    return { items: policies.flatMap((policy) => veilPolicy(requester, policy) ?? []), next: null };
  },
  async 'GET /policies/history'({ repo, requester, path, query: { cursor, limit, ...query } }) {
    const versions = await listPolicyVersions(repo.db, path(query.path), cursor, limit + 1);
    const shown = versions.flatMap((policy) => veilPolicy(requester, policy) ?? []);
    return pageOf(shown, limit, ({ version }) => version);
  },
  async 'POST /proposals/:id/attestations'(call) {
    const { repo, requester, body, path } = call;
    const proposal = await requireProposal(call);
    const stated = parseStatement(body.statement, proposal.id);
    const content = { ...stated, path: path(stated.path) };
    orProblem(deny(requester, 'review', content.path));
    return orProblem(await submitAttestation(repo, requester.name, proposal, content, body));
  },
};
