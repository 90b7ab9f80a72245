import { isDeepStrictEqual } from 'node:util';
import type { RepoPath } from '../../core/paths';
import type { Missing } from '../../core/policy/ruling';
import { mergeRef, PROPOSAL_LIFE_SECONDS, type Candidate } from '../../core/proposals/rules';
import { inOwnName } from '../../core/provenance';
import type { MergeChange, Unfinished } from '../../core/queue';
import { boards, trainsIn } from '../../core/trains/standing';
import { markBlocked } from '../../db/operations';
import { saveBlock, saveOverride, type Proposal } from '../../db/proposals/proposals';
import { deleteRef, setRef } from '../../db/refs';
import { deleteRider, saveRider } from '../../db/trains/riders';
import { newsOf } from '../operations/news';
import { tell, type Landing } from '../queue/round';
import type { Mergeable } from './assess';

export type Outline = Omit<Candidate, 'commit'>;

/** The governing directories, and the proposal's own. */
export function candidatesOf(path: RepoPath, { governed, tree }: Mergeable): Outline[] {
  return governed.some((one) => one.path === path) ? governed : [{ path, tree, checks: [] }, ...governed];
}

/** Whether the proposal already records just this block. What the planner has written into it does not count. */
export function isRecorded(proposal: Proposal, found: Mergeable): boolean {
  // An override has yet to be tried.
  if (proposal.override) return false;
  const essence = (missing: Missing[]): unknown[] =>
    missing.map((item) => (item.train ? [item.path, item.train] : item));
  if (!isDeepStrictEqual(essence(proposal.missing), essence(found.missing))) return false;
  const trees = (outlines: Outline[]): unknown[] => outlines.map(({ path, tree, checks }) => [path, tree, checks]);
  return (
    boards(found.missing) || isDeepStrictEqual(trees(proposal.candidates), trees(candidatesOf(proposal.path, found)))
  );
}

/** Closes the row and leaves the integration waiting, with what it lacks on record and its candidates served. */
export async function block(landing: Landing<MergeChange>, proposal: Proposal, found: Mergeable): Promise<Unfinished> {
  const { row, tx, writes } = landing;
  const candidates = await serveCandidates(landing, proposal, found);
  writes.push(() => markBlocked(tx, row, PROPOSAL_LIFE_SECONDS));
  if (proposal.override) writes.push(() => saveOverride(tx, proposal.id, null));
  writes.push(() => takeSeat(landing, proposal, found));
  tell(landing, newsOf(proposal, 'proposal.blocked', row, { missing: found.missing, candidates }));
  return { state: 'blocked' };
}

/** Puts the proposal on the trains that it waits for, or takes it off. */
async function takeSeat({ tx, row }: Landing<MergeChange>, proposal: Proposal, found: Mergeable): Promise<void> {
  const { operationId, attempt } = row;
  const { missing, isGuarded } = found;
  const checks = trainsIn(missing);
  if (checks.length === 0) return trainsIn(proposal.missing).length > 0 ? deleteRider(tx, operationId) : undefined;
  const parent = missing.find(({ isAhead }) => isAhead)?.proposalId ?? null;
  const wantsEarlyRun = !isGuarded && missing.some(({ kind }) => kind === 'approval' || kind === 'integrator');
  return saveRider(tx, {
    operationId,
    attempt,
    proposalId: proposal.id,
    parent,
    checks,
    boards: boards(missing),
    wantsEarlyRun,
  });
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
    const isFirstAt = (all: Candidate[]): boolean =>
      all.find((one) => one.path === outline.path)?.commit === candidate.commit;
    if (isFirstAt(candidates) && !isFirstAt(proposal.candidates)) {
      writes.push(() => setRef(tx, candidate.path, { name: mergeRef(id), id: candidate.commit }));
    }
    if (!served) tell(landing, newsOf(proposal, 'proposal.candidate', row, { candidate }));
  }
  for (const old of proposal.candidates.filter((one) => !candidates.some((other) => other.path === one.path))) {
    writes.push(() => deleteRef(tx, old.path, mergeRef(id)));
  }
  writes.push(() => saveBlock(tx, id, found.missing, candidates));
  return candidates;
}

function addCandidateCommit(
  { repo, row, ledger, drafts }: Landing<MergeChange>,
  { path, tree, footprint }: Outline,
): Promise<string> {
  const { proposalId, head, seconds } = row.change;
  const parents = footprint ? [] : [ledger.view(path)?.commit ?? [], path === row.path ? head : []].flat();
  const wording = inOwnName(seconds, `Try proposal ${proposalId} at ${path}`);
  return repo.signer.addSigned(drafts, { ...wording, tree, parents });
}
