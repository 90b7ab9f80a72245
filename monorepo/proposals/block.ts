import { isDeepStrictEqual } from 'node:util';
import type { RepoPath } from '../../core/paths';
import { mergeRef, PROPOSAL_LIFE_SECONDS, type Candidate } from '../../core/proposals/rules';
import { inOwnName } from '../../core/provenance';
import type { MergeChange, Unfinished } from '../../core/queue';
import { markBlocked } from '../../db/operations';
import { saveBlock, type Proposal } from '../../db/proposals/proposals';
import { deleteRef, setRef } from '../../db/refs';
import { asAudit, asEvent, newsOf, type News } from '../operations/news';
import type { Landing } from '../queue/round';
import type { Mergeable } from './assess';

export type Outline = Omit<Candidate, 'commit'>;

/** The governing directories, and the proposal's own. */
export function candidatesOf(path: RepoPath, { governed, tree }: Mergeable): Outline[] {
  return governed.some((one) => one.path === path) ? governed : [{ path, tree, checks: [] }, ...governed];
}

/** Whether the proposal already records just this block. */
export function isRecorded(proposal: Proposal, found: Mergeable): boolean {
  const outlines = proposal.candidates.map(({ path, tree, checks }) => ({ path, tree, checks }));
  return isDeepStrictEqual([proposal.missing, outlines], [found.missing, candidatesOf(proposal.path, found)]);
}

/** Closes the row and leaves the integration waiting, with what it lacks on record and its candidates served. */
export async function block(landing: Landing<MergeChange>, proposal: Proposal, found: Mergeable): Promise<Unfinished> {
  const { row, tx, writes } = landing;
  const candidates = await serveCandidates(landing, proposal, found);
  writes.push(() => markBlocked(tx, row, PROPOSAL_LIFE_SECONDS));
  tell(landing, newsOf(proposal, 'proposal.blocked', row, { missing: found.missing, candidates }));
  return { state: 'blocked' };
}

function tell({ audit, events }: Landing<MergeChange>, news: News): void {
  audit.push(asAudit(news));
  events.push(asEvent(news));
}

/** Serves the candidates, and records them with what the proposal lacks. */
export async function serveCandidates(
  landing: Landing<MergeChange>,
  proposal: Proposal,
  found: Mergeable,
): Promise<Candidate[]> {
  const { row, tx, writes } = landing;
  const { id, path } = proposal;
  const candidates: Candidate[] = [];
  for (const outline of candidatesOf(path, found)) {
    const served = proposal.candidates.find((one) => one.path === outline.path && one.tree === outline.tree);
    const candidate = { ...outline, commit: served?.commit ?? (await addCandidateCommit(landing, outline)) };
    candidates.push(candidate);
    if (served) continue;
    writes.push(() => setRef(tx, candidate.path, { name: mergeRef(id), id: candidate.commit }));
    tell(landing, newsOf(proposal, 'proposal.candidate', row, { candidate }));
  }
  for (const old of proposal.candidates.filter((one) => !candidates.some((other) => other.path === one.path))) {
    writes.push(() => deleteRef(tx, old.path, mergeRef(id)));
  }
  writes.push(() => saveBlock(tx, id, found.missing, candidates));
  return candidates;
}

function addCandidateCommit(
  { repo, row, ledger, drafts }: Landing<MergeChange>,
  { path, tree }: Outline,
): Promise<string> {
  const { proposalId, head, seconds } = row.change;
  const parents = [ledger.view(path)?.commit ?? [], path === row.path ? head : []].flat();
  const wording = inOwnName(seconds, `Try proposal ${proposalId} at ${path}`);
  return repo.signer.addSigned(drafts, { ...wording, tree, parents });
}
