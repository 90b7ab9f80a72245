import { z } from 'zod';
import type { Attempt } from '../../../core/operations';
import { MISSING_KINDS, remedy, type Missing } from '../../../core/policy/ruling';
import { mergeRef, noSuchProposal, PROPOSAL_STATES } from '../../../core/proposals/rules';
import { findProposal, readProposal, type ProposalStatus } from '../../../db/proposals/proposals';
import type { Monorepo } from '../../../monorepo/monorepo';
import { awaitIntegration } from '../../../monorepo/proposals/request';
import { awaitOperation } from '../../../monorepo/queue/await';
import { outcomeUnknown } from '../../git/incoming';
import { Problem } from '../../problem';
import { requireDone } from '../operation';
import { refusalSchema, type Call } from '../route';

export const idParams = z.object({ id: z.coerce.number().int().min(1) });
export const commitId = z.string().regex(/^[0-9a-f]{40}$/, 'takes a full commit id');

export const missingSchema = z.object({
  kind: z.enum(MISSING_KINDS),
  path: z.string(),
  message: z.string(),
  hint: z.string().describe('The command that supplies it.'),
  check: z
    .object({ name: z.string(), bind: z.enum(['candidate', 'head']), subject: z.string(), policyVersion: z.int() })
    .optional(),
});

export const proposalSchema = z.object({
  id: z.int(),
  path: z.string(),
  head: z.string(),
  state: z.enum(PROPOSAL_STATES),
  title: z.string(),
  owner: z.string(),
  topic: z.string().nullable(),
  revision: z.int(),
  missing: z.array(missingSchema).describe('What it lacked when it was last blocked.'),
  candidates: z.array(
    z.object({ path: z.string(), tree: z.string(), commit: z.string(), ref: z.string(), checks: z.array(z.string()) }),
  ),
  operationId: z.string().nullable().describe("This head's integration."),
  refusal: refusalSchema.nullable(),
  landedCommit: z.string().nullable(),
  createdAt: z.iso.datetime(),
  updatedAt: z.iso.datetime(),
});

/** The answer to a request that a proposal land. */
export const outcomeSchema = proposalSchema.extend({ rootCommit: z.string().nullable(), notes: z.array(z.string()) });

export type ProposalDocument = z.output<typeof proposalSchema>;
export type OutcomeDocument = z.output<typeof outcomeSchema>;

export function withHints(id: number, missing: Missing[]): ProposalDocument['missing'] {
  return missing.map((item) => ({ ...item, hint: remedy(item, id) }));
}

export function documentOf(proposal: ProposalStatus): ProposalDocument {
  const { id, state } = proposal;
  return {
    ...proposal,
    missing: state === 'open' ? [] : withHints(id, proposal.missing),
    candidates: proposal.candidates.map((candidate) => ({ ...candidate, ref: mergeRef(id) })),
    operationId: proposal.integrationId,
    refusal: state === 'rejected' ? proposal.refusal : null,
    createdAt: proposal.createdAt.toISOString(),
    updatedAt: proposal.updatedAt.toISOString(),
  };
}

export async function requireProposal({ db }: Monorepo, id: number): Promise<ProposalStatus> {
  const proposal = await findProposal(db, id);
  if (!proposal) throw new Problem(noSuchProposal(id));
  return proposal;
}

export interface Asked {
  proposalId: number;
  integration?: Attempt;
  wait?: boolean;
  isStarted?: boolean;
  notes?: string[];
}

/** 200 once the proposal has landed, 202 while it is blocked or a draft, and a problem if it was refused. */
export async function answerWithOutcome(
  { repo, ctx, signal }: Call<unknown, unknown, unknown>,
  { proposalId, integration, wait, isStarted, notes = [] }: Asked,
): Promise<OutcomeDocument> {
  ctx.req.socket.setTimeout(0);
  let found = integration && (await awaitIntegration(repo, integration, { signal, isStarted }));
  if (found && wait) found = await awaitOperation(repo, found, { signal, until: () => false });
  if (integration && !found) {
    const { operationId } = integration;
    throw new Problem(outcomeUnknown(operationId), { operationId, proposalId });
  }
  const done = found?.verdict ? requireDone(found, { proposalId }) : undefined;
  const document = documentOf(await readProposal(repo.db, proposalId));
  ctx.status = document.state === 'integrated' ? 200 : 202;
  return { ...document, rootCommit: done?.rootCommit ?? null, notes: [...new Set([...notes, ...(done?.notes ?? [])])] };
}
