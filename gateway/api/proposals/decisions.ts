import { z } from 'zod';
import { deny } from '../../../core/access';
import { statementSchema } from '../../../core/policy/statement';
import { notOwner } from '../../../core/proposals/rules';
import { submitAttestation } from '../../../monorepo/policy/attestations';
import { attachProvenance, closeProposal, denyStranger, reviewProposal } from '../../../monorepo/proposals/actions';
import { describeIssues } from '../../../runtime/settings/document';
import { orProblem, badRequest, Problem } from '../../problem';
import { route, type Route } from '../route';
import { commitId, documentOf, idParams, proposalSchema, requireProposal } from './document';

const LONGEST_TEXT = 10_000;

const text = z.string().min(1).max(LONGEST_TEXT);

function parseStatement(statement: string): z.output<typeof statementSchema> {
  let value: unknown;
  try {
    value = JSON.parse(statement);
  } catch {
    throw badRequest('statement: takes JSON, as the text that was signed.');
  }
  const { data, error } = statementSchema.safeParse(value);
  if (error) throw badRequest(`statement: ${describeIssues(error).join('; ')}.`);
  return data;
}

export const DECISION_ROUTES: Route[] = [
  route({
    method: 'POST',
    path: '/proposals/:id/reviews',
    summary: 'Approve a head, or request changes to it',
    access: ['review'],
    params: idParams,
    body: z.strictObject({
      head: commitId,
      decision: z.enum(['approve', 'request-changes']),
      comment: text.optional(),
    }),
    response: proposalSchema,
    async handle({ repo, requester, params: { id }, body }) {
      orProblem(await reviewProposal(repo, requester, await requireProposal(repo, id), body));
      return documentOf(await requireProposal(repo, id));
    },
  }),
  route({
    method: 'POST',
    path: '/proposals/:id/attestations',
    summary: 'Submit a signed statement that a check passed or failed',
    access: ['review'],
    params: idParams,
    body: z.strictObject({
      statement: text.describe('JSON: {proposal, path, policyVersion, check, subject, passed, issuer, issuedAt}.'),
      signature: z.base64().length(88).describe('Ed25519, over the UTF-8 of `statement`.'),
    }),
    response: statementSchema,
    async handle({ repo, requester, params: { id }, body, path }) {
      const proposal = await requireProposal(repo, id);
      const stated = parseStatement(body.statement);
      if (stated.proposal !== id) throw badRequest(`statement: is about proposal ${stated.proposal}, not ${id}.`);
      const content = { ...stated, path: path(stated.path) };
      orProblem(deny(requester, 'review', content.path));
      return orProblem(await submitAttestation(repo, requester.name, proposal, content, body));
    },
  }),
  route({
    method: 'POST',
    path: '/proposals/:id/provenance',
    summary: 'Record how the agent made a head of its own',
    access: ['push'],
    params: idParams,
    body: z.strictObject({ head: commitId, model: text, task: text, checks: z.array(text).max(100).default([]) }),
    response: proposalSchema,
    async handle({ repo, requester, params: { id }, body: { head, ...provenance } }) {
      const proposal = await requireProposal(repo, id);
      if (requester.name !== proposal.owner) throw new Problem(notOwner(id, proposal.owner));
      orProblem(await attachProvenance(repo, proposal, head, provenance));
      return documentOf(await requireProposal(repo, id));
    },
  }),
  route({
    method: 'POST',
    path: '/proposals/:id/close',
    summary: 'Withdraw a proposal',
    access: ['push'],
    params: idParams,
    response: proposalSchema,
    async handle({ repo, requester, params: { id } }) {
      const proposal = await requireProposal(repo, id);
      orProblem(denyStranger(requester, proposal));
      if (proposal.stage !== 'closed') orProblem(await closeProposal(repo, id, requester.name));
      return documentOf(await requireProposal(repo, id));
    },
  }),
];
