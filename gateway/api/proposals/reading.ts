import { z } from 'zod';
import { EMPTY_TREE } from '../../../core/oid';
import { PROPOSAL_STATES, proposalEnded } from '../../../core/proposals/rules';
import { isRefusal } from '../../../core/refusal';
import { fromBytes } from '../../../core/text';
import { listAttestations } from '../../../db/policy';
import { listProposals } from '../../../db/proposals/proposals';
import { listReviews } from '../../../db/proposals/reviews';
import { candidatesOf } from '../../../monorepo/proposals/block';
import { traceLineage } from '../../../monorepo/proposals/lineage';
import { preview } from '../../../monorepo/proposals/preview';
import { Problem } from '../../problem';
import { INERT, streamAnswer } from '../reads/stream';
import { numberedPageQuery, pageOf, pageSchema, refusalSchema, route, type Route } from '../route';
import { documentOf, idParams, missingSchema, proposalSchema, requireProposal, withHints } from './document';

const detailSchema = proposalSchema.extend({
  base: z.string().nullable().describe('The merge base when the head was published.'),
  commits: z.array(z.string()).describe('What main lacked then, parents first.'),
  provenance: z.object({ model: z.string(), task: z.string(), checks: z.array(z.string()) }).nullable(),
  reviews: z.array(
    z.object({
      reviewer: z.string(),
      head: z.string(),
      decision: z.string(),
      comment: z.string().nullish(),
      createdAt: z.iso.datetime(),
    }),
  ),
  attestations: z.array(z.object({ statement: z.string(), signature: z.string() })),
});

const previewSchema = z.object({
  outcome: z.enum(['lands', 'present', 'blocked', 'refused']).describe('`present`: main has the head already.'),
  head: z.string(),
  tree: z.string().nullable().describe("The directory's tree, if it lands."),
  missing: z.array(missingSchema),
  candidates: z.array(z.object({ path: z.string(), tree: z.string() })),
  conflicts: z.array(z.string()),
  refusal: refusalSchema.nullable(),
  warnings: z.array(z.string()),
});

export type DetailDocument = z.output<typeof detailSchema>;
export type PreviewDocument = z.output<typeof previewSchema>;

const NOTHING = { tree: null, missing: [], candidates: [], conflicts: [], refusal: null, warnings: [] };

export const READING_ROUTES: Route[] = [
  route({
    method: 'GET',
    path: '/proposals',
    summary: 'List proposals, newest first',
    access: 'read',
    query: z.object({
      path: z.string().optional().describe('At or below this directory.'),
      state: z
        .enum([...PROPOSAL_STATES, 'active'])
        .optional()
        .describe('`active` is open, blocked or rejected.'),
      owner: z.string().optional(),
      ...numberedPageQuery,
    }),
    response: pageSchema(proposalSchema),
    async handle({ repo, path, query: { cursor, limit, ...query } }) {
      const filter = { ...query, path: path(query.path ?? '/'), before: cursor, limit: limit + 1 };
      const { items, next } = pageOf(await listProposals(repo.db, filter), limit, ({ id }) => id);
      return { items: items.map(documentOf), next };
    },
  }),
  route({
    method: 'GET',
    path: '/proposals/:id',
    summary: 'Show a proposal, with its reviews and attestations',
    access: 'read',
    params: idParams,
    response: detailSchema,
    async handle({ repo, params: { id } }) {
      const proposal = await requireProposal(repo, id);
      const [reviews, attestations] = await Promise.all([listReviews(repo.db, id), listAttestations(repo.db, id)]);
      const dated = reviews.map((review) => ({ ...review, createdAt: review.createdAt.toISOString() }));
      return { ...proposal, ...documentOf(proposal), reviews: dated, attestations };
    },
  }),
  route({
    method: 'GET',
    path: '/proposals/:id/diff',
    summary: "Get a proposal's patch, from its merge base to its head",
    access: 'read',
    params: idParams,
    response: INERT['Content-Type'],
    async handle(call) {
      const { repo } = call;
      const { id, path, head, stage, base } = await requireProposal(repo, call.params.id);
      // GC may have taken the objects of a closed proposal.
      if (!(await repo.store.info([head]))[0]) throw new Problem(proposalEnded(id, stage)).overrideStatus(410);
      const now = stage === 'active' ? await traceLineage(repo, path, head) : undefined;
      const from = now && !isRefusal(now) && now.commits.length > 0 ? now.base : base;
      call.ctx.set(INERT);
      await streamAnswer(call, ['diff-tree', '--patch', '--find-renames', from ?? EMPTY_TREE, head]);
    },
  }),
  route({
    method: 'GET',
    path: '/proposals/:id/preview',
    summary: 'Show what integrating a proposal would do now, and change nothing',
    access: 'read',
    params: idParams,
    response: previewSchema,
    async handle({ repo, params: { id }, signal }): Promise<PreviewDocument> {
      const proposal = await requireProposal(repo, id);
      const { head, path, stage } = proposal;
      if (stage === 'closed') throw new Problem(proposalEnded(id, stage));
      const found = await preview(repo, proposal, signal);
      if (found.state === 'present') return { ...NOTHING, head, outcome: 'present' };
      if (found.state === 'refused') {
        const conflicts = (found.conflicts ?? []).map(fromBytes);
        return { ...NOTHING, head, outcome: 'refused', refusal: found.refusal, conflicts };
      }
      const { tree, warnings, missing } = found;
      const outcome = missing.length > 0 ? 'blocked' : 'lands';
      const candidates = candidatesOf(path, found);
      return { ...NOTHING, head, outcome, tree, warnings, candidates, missing: withHints(id, missing) };
    },
  }),
];
