import type { Oid } from '../../core/oid';
import type { Missing } from '../../core/policy/ruling';
import type { Subject } from '../../core/proposals/reviews';
import { lastSuperseded, missingParent, missingRebase, type Superseded } from '../../core/proposals/waits';
import type { Lineage, MergeChange } from '../../core/queue';
import { readProposal, type Proposal } from '../../db/proposals/proposals';
import { findSuperseded } from '../../db/proposals/revisions';
import { rowsOf, type Fact, type Landing } from '../queue/round';

export const supersededCommits: Fact<Superseded[]> = (tx, rows) =>
  findSuperseded(
    tx,
    rowsOf('merge', rows).flatMap(({ change }) => change.lineage.commits),
  );

/** What a proposal waits for because of the commits below its own: its parent's landing, or a rebase. */
export async function missingBelow(
  landing: Landing<MergeChange>,
  proposal: Proposal,
  { commits }: Lineage,
  own: Subject,
): Promise<Missing[]> {
  const superseded = lastSuperseded(commits, await landing.fact(supersededCommits));
  const rebase = superseded ? [missingRebase(proposal, superseded)] : [];
  if (own.commits.length === commits.length) return rebase;
  const parent = await readProposal(landing.tx, proposal.parentId as number);
  return superseded && parent.stage !== 'active'
    ? rebase
    : [missingParent(proposal, own.base as Oid, parent), ...rebase];
}
