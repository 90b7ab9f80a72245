import type { StoredCommit } from '../../core/commit';
import { ZERO, type Oid } from '../../core/oid';
import type { Done } from '../../core/operations';
import { ROOT } from '../../core/paths';
import { notCurrent } from '../../core/proposals/rules';
import { mergeRollUpWording, mergeWording, type Chain } from '../../core/provenance';
import type { MergeChange, RowOutcome } from '../../core/queue';
import { failed, isRefusal, type Refusal } from '../../core/refusal';
import { endProposal, lockProposals, type Proposal } from '../../db/proposals/proposals';
import { readBrief, readCommit } from '../../git/commit';
import { asEvent, newsOf } from '../operations/news';
import { advanceByChain } from '../push/land';
import { noteMerged } from '../push/merged';
import { advance } from '../queue/advance';
import { rowsOf, type Fact, type Landing } from '../queue/round';
import { assess, PROPOSAL_FACTS, type Mergeable } from './assess';
import { block, serveCandidates } from './block';

const proposals: Fact<Proposal[]> = (tx, rows) =>
  lockProposals(
    tx,
    rowsOf('merge', rows).map(({ change }) => change.proposalId),
  );

/** Lands a proposal, blocks it or rejects it. */
export async function landProposal(landing: Landing<MergeChange>): Promise<RowOutcome | Refusal> {
  const { row, ledger, tx } = landing;
  const { proposalId, head } = row.change;
  const [locked] = await Promise.all([landing.fact(proposals), ...PROPOSAL_FACTS.map((read) => landing.fact(read))]);
  const proposal = locked.find(({ id }) => id === proposalId) as Proposal;
  const gone = notCurrent(proposal, head);
  if (gone) return { state: 'cancelled', refusal: gone };
  const assessed = await assess(landing, proposal);
  const found = ('denials' in assessed && assessed.denials[0]) || assessed;
  if (isRefusal(found)) {
    // Whoever runs a failed check again needs its candidate.
    if (found.code === 'CHECK_FAILED') await serveCandidates(landing, proposal, assessed as Mergeable);
    return found.code === 'CHECK_FAILED' ? failed(found) : found;
  }
  if (found.state === 'clash') return found;
  if (found.state === 'mergeable' && found.missing.length > 0) return block(landing, proposal, found);

  const done: Done =
    found.state === 'mergeable'
      ? await integrate(landing, found)
      : { state: 'done', landedCommit: found.via ?? head, rootCommit: ledger.root.commit, notes: [ALREADY_THERE] };
  proposal.stage = 'integrated';
  landing.writes.push(() => endProposal(tx, proposal, done.landedCommit));
  const { landedCommit, rootCommit } = done;
  landing.events.push(asEvent(newsOf(proposal, 'proposal.integrated', row, { landedCommit, rootCommit })));
  return { ...done, result: { proposalId } };
}

const ALREADY_THERE = 'main had this commit already, so nothing was written.';

async function integrate(landing: Landing<MergeChange>, found: Mergeable): Promise<Done> {
  const { row, ledger, drafts } = landing;
  const { path, change } = row;
  const oldId = ledger.view(path)?.commit ?? ZERO;
  const tip = await readCommit(drafts, change.head);
  const commits: StoredCommit[] = [];
  for (const id of found.commits) commits.push(await readBrief(drafts, id));
  const chain = { path, oldId, commits, tip };

  const isOneOnTip = path !== ROOT && tip.parents.length === 1 && tip.parents[0] === oldId;
  const done =
    oldId === ZERO || isOneOnTip
      ? await advanceByChain(landing, chain, found.rootTree)
      : await advanceByMerge(landing, chain, found);
  return { ...done, notes: [...found.warnings, ...(done.notes ?? [])] };
}

/** The head becomes a parent, so its author's next pull fast-forwards, and its author can go on without one. */
async function advanceByMerge(landing: Landing<MergeChange>, chain: Chain, found: Mergeable): Promise<Done> {
  const { proposalId, head } = landing.row.change;
  const { tree, rootTree } = found;
  const wording = mergeWording(chain, proposalId);
  const committer = { ...wording.committer, seconds: await mergeDate(landing, chain.oldId) };
  const parents = [chain.oldId, head];
  const commit = await landing.repo.signer.addSigned(landing.drafts, { ...wording, committer, tree, parents });
  await noteMerged(landing, found.commits, commit);
  return advance(landing, {
    rootTree,
    tip: { commit, tree },
    requested: head,
    rollUp: (view) => mergeRollUpWording(chain, proposalId, view, commit),
  });
}

/** Never before the tip's date (I6), unless that is a client's commit dated in the future. */
async function mergeDate({ row, drafts }: Landing<MergeChange>, tip: Oid): Promise<number> {
  const { seconds } = (await readCommit(drafts, tip)).committer;
  return Math.max(row.change.seconds, row.path === ROOT || seconds <= Date.now() / 1000 ? seconds : 0);
}
