import { forBranch, refusalForBranch } from '../../core/branches';
import type { StoredCommit } from '../../core/commit';
import { IMPORT_TOPIC } from '../../core/imports';
import { ZERO, type Oid } from '../../core/oid';
import type { Done } from '../../core/operations';
import { ROOT } from '../../core/paths';
import { notCurrent } from '../../core/proposals/rules';
import { markTestedWith, mergeRollUpWording, mergeWording, type Chain } from '../../core/provenance';
import type { MergeChange, RowOutcome } from '../../core/queue';
import { failed, isRefusal, type Refusal } from '../../core/refusal';
import { endProposal, lockProposals, type Proposal } from '../../db/proposals/proposals';
import { markLanded } from '../../db/trains/runs';
import { readBrief, readCommit } from '../../git/commit';
import { advanceBranch, onBranch, type LandingOn } from '../branches/protected';
import { copyMerged } from '../import/history';
import { asEvent, newsOf } from '../operations/news';
import type { Ride } from '../policy/checks';
import { advanceByChain } from '../push/land';
import { noteMerged } from '../push/merged';
import { advance } from '../queue/advance';
import { rowsOf, type Fact, type Landing } from '../queue/round';
import { assess, PROPOSAL_FACTS, type Mergeable } from './assess';
import { block, serveCandidates } from './block';
import { takeOverride } from './override';

export const lockedProposals: Fact<Proposal[]> = (tx, rows) =>
  lockProposals(
    tx,
    rowsOf('merge', rows).map(({ change }) => change.proposalId),
  );

/** Lands a proposal, blocks it or rejects it. */
export async function landProposal(landing: Landing<MergeChange>, ride?: Ride): Promise<RowOutcome | Refusal> {
  const { branch } = landing.row.change;
  const on = await onBranch(landing, branch);
  // The branch has gone, or has moved with its directory. Tracing the head again tells which.
  if (isRefusal(on)) return { state: 'clash' };
  const outcome = await decide(on, ride);
  if (isRefusal(outcome)) return refusalForBranch(branch, outcome);
  return outcome.state === 'failed' ? failed(refusalForBranch(branch, outcome.refusal)) : outcome;
}

async function decide(landing: LandingOn<MergeChange>, ride?: Ride): Promise<RowOutcome | Refusal> {
  const { row, ledger, tx } = landing;
  const { proposalId, head } = row.change;
  const [locked] = await Promise.all([
    landing.fact(lockedProposals),
    ...PROPOSAL_FACTS.map((read) => landing.fact(read)),
  ]);
  const proposal = locked.find(({ id }) => id === proposalId) as Proposal;
  const gone = notCurrent(proposal, head);
  if (gone) return { state: 'cancelled', refusal: gone };
  const assessed = await assess(landing, proposal, ride);
  const found = ('denials' in assessed && assessed.denials[0]) || assessed;
  if (isRefusal(found)) {
    // Whoever runs a failed check again needs its candidate.
    if (found.code === 'CHECK_FAILED') await serveCandidates(landing, proposal, assessed as Mergeable);
    return found.code === 'CHECK_FAILED' ? failed(found) : found;
  }
  if (found.state === 'clash') return found;
  const isLacking = found.state === 'mergeable' && found.missing.length > 0;
  if (isLacking && !(await takeOverride(landing, proposal, found))) return block(landing, proposal, found);

  const testedWith = ride?.testedWith;
  const done: Done =
    found.state === 'mergeable'
      ? await integrate(landing, { ...found, isImport: proposal.topic === IMPORT_TOPIC }, testedWith)
      : {
          state: 'done',
          landedCommit: found.via ?? head,
          rootCommit: landing.branch ? undefined : ledger.root.commit,
          notes: [forBranch(proposal.branch, ALREADY_THERE)],
        };
  proposal.stage = 'integrated';
  landing.undo.push(() => (proposal.stage = 'active'));
  landing.writes.push(() => endProposal(tx, proposal, done.landedCommit));
  const { landedCommit, rootCommit } = done;
  landing.events.push(asEvent(newsOf(proposal, 'proposal.integrated', row, { landedCommit, rootCommit, testedWith })));
  return { ...done, result: { proposalId } };
}

/** `isImport`: it catches up with the directory's source, so the views above show its commits too. */
type Passed = Mergeable & { isImport: boolean };

const ALREADY_THERE = 'main had this commit already, so nothing was written.';

async function integrate(landing: LandingOn<MergeChange>, found: Passed, testedWith?: number): Promise<Done> {
  const { row, ledger, drafts, branch } = landing;
  const { path, change } = row;
  const oldId = ledger.view(path)?.commit ?? ZERO;
  const tip = await readCommit(drafts, change.head);
  const commits: StoredCommit[] = [];
  for (const id of found.commits) commits.push(await readBrief(drafts, id));
  const chain = { path, oldId, commits, tip };

  if (found.passes.length > 0) landing.writes.push(() => markLanded(landing.tx, found.passes));
  // The author's own commit could not say that it was tested only in a batch.
  const isOneOnTip = path !== ROOT && !testedWith && tip.parents.length === 1 && tip.parents[0] === oldId;
  if (branch && isOneOnTip) return { ...advanceBranch(landing, branch, tip.id, found.commits), notes: found.warnings };
  const done =
    oldId === ZERO || isOneOnTip
      ? await advanceByChain(landing, chain, found.rootTree)
      : await advanceByMerge(landing, chain, found, testedWith);
  return { ...done, notes: [...found.warnings, ...(done.notes ?? [])] };
}

/** The head becomes a parent, so its author's next pull fast-forwards, and its author can go on without one. */
async function advanceByMerge(
  landing: LandingOn<MergeChange>,
  chain: Chain,
  found: Passed,
  testedWith?: number,
): Promise<Done> {
  const { proposalId, head } = landing.row.change;
  const { tree, rootTree } = found;
  const wording = markTestedWith(mergeWording(chain, proposalId), testedWith);
  const committer = { ...wording.committer, seconds: await mergeDate(landing, chain.oldId) };
  const parents = [chain.oldId, head];
  const commit = await landing.repo.signer.addSigned(landing.drafts, { ...wording, committer, tree, parents });
  if (landing.branch) return advanceBranch(landing, landing.branch, commit, found.commits);
  await noteMerged(landing, found.commits, commit);
  return advance(landing, {
    rootTree,
    tip: { commit, tree },
    requested: head,
    copies: found.isImport ? await copyMerged(landing, chain) : undefined,
    rollUp: (view) => markTestedWith(mergeRollUpWording(chain, proposalId, view, commit, found.isImport), testedWith),
  });
}

/** Never before the tip's date (I6), unless that is a client's commit dated in the future. */
async function mergeDate({ row, drafts }: Landing<MergeChange>, tip: Oid): Promise<number> {
  const { seconds } = (await readCommit(drafts, tip)).committer;
  return Math.max(row.change.seconds, row.path === ROOT || seconds <= Date.now() / 1000 ? seconds : 0);
}
