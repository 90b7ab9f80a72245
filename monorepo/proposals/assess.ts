import { deny, outOfScope, tokenRevoked, type Requester } from '../../core/access';
import { EMPTY_TREE, type Oid } from '../../core/oid';
import { namesOf, ROOT, type RepoPath } from '../../core/paths';
import type { Lineage, MergeChange } from '../../core/queue';
import { isRefusal, type Refusal } from '../../core/refusal';
import { findAnchors } from '../../db/proposals/lineage';
import type { Proposal } from '../../db/proposals/proposals';
import { findValidTokens } from '../../db/tokens';
import { readCommit } from '../../git/commit';
import { attributesAbove, digestOfAttributes } from '../../git/merge-attributes';
import { changesClash, mergeTrees } from '../../git/merge-trees';
import { subtreeAt } from '../../git/tree-paths';
import { enteredBranch, type LandingOn } from '../branches/protected';
import { guardOldPlaces } from '../policy/branches';
import type { Ride } from '../policy/checks';
import { guardMounts } from '../policy/gates';
import { judgeOffer, type Judgement } from '../policy/judge';
import { changeOutside } from '../policy/scope';
import type { Edit } from '../policy/study';
import { judgeCreation } from '../push/land';
import { keyOf, landedSince } from '../push/merged';
import { candidateRoot, refuseIfMoved, repairIfStale } from '../queue/advance';
import { rowsOf, type Fact, type Landing } from '../queue/round';
import { missingBelow, supersededCommits } from './stack';
import { hearReviews, nearbyReviews, subjectOf } from './weigh';

/** The head merges cleanly. Whether it may land is in the judgement. */
export interface Mergeable extends Judgement {
  state: 'mergeable';
  commits: Oid[];
  /** The trees of the directory and of the root, if it lands. */
  tree: Oid;
  rootTree: Oid;
}

/** `present`: main has the head already. `clash`: it needs a full merge, lineage or study, made outside the lock. */
export type Assessment = Mergeable | { state: 'present'; via?: Oid } | { state: 'clash' };

const CLASH = { state: 'clash' } as const;

const owners: Fact<Requester[]> = (tx, rows) =>
  findValidTokens(
    tx,
    rowsOf('merge', rows).map(({ change }) => change.owner),
  );

const anchors: Fact<Map<RepoPath, number>> = async (tx, rows) => {
  const found = await findAnchors(tx, [...new Set(rowsOf('merge', rows).map(({ path }) => path))]);
  return new Map(found.map(({ path, anchor }) => [path, anchor]));
};

/** What `assess` reads. Asking for them together costs one round trip. */
export const PROPOSAL_FACTS: Fact<unknown>[] = [nearbyReviews, supersededCommits, owners, anchors, landedSince];

/** Decides what would become of a proposal, and writes nothing. A round and a preview both go by it. */
export async function assess(
  landing: LandingOn<MergeChange>,
  proposal: Proposal,
  ride?: Ride,
): Promise<Assessment | Refusal> {
  const { row, drafts, ledger } = landing;
  const { head, fence } = row.change;
  // The proposal was adopted, or its directory moved, while this row waited.
  if (row.change.owner !== proposal.owner || row.path !== proposal.path) return CLASH;
  const owner = (await landing.fact(owners)).find(({ name }) => name === proposal.owner);
  if (!owner) return tokenRevoked(proposal.owner);
  const refused = deny(owner, 'push') ?? (await refuseIfMoved(landing));
  if (refused) return refused;
  const lineage = (await repairIfStale(landing)) ? undefined : await presentLineage(landing);
  if (!lineage) return CLASH;
  const { commits, via } = lineage;
  if (commits.length === 0) return { state: 'present', via };

  const merged = await mergedTree(landing, lineage);
  if (merged === undefined || isRefusal(merged)) return merged ?? CLASH;
  const { tree, before, after } = merged;
  const rootTree = await candidateRoot(landing, tree);
  if (isRefusal(rootTree)) return rootTree;
  const outside = await changeOutside(drafts, owner.paths, ROOT, ledger.root.tree, rootTree);
  const barred = outside
    ? outOfScope(owner, outside)
    : ((await guardMounts(landing, rootTree)) ?? (await guardOldPlaces(landing, rootTree)));
  if (barred) return barred;

  const own = subjectOf(proposal, lineage);
  const heard = await hearReviews(landing, own);
  if (!heard) return CLASH;
  const offer = {
    rootTree,
    edit: { path: row.path, before, after, commits },
    head,
    commits: own.commits,
    owner,
    fence,
    proposal: { ...proposal, approvers: heard.approvers },
  };
  const judgement = await judgeOffer(landing, { ...offer, ride });
  if (!judgement) return CLASH;
  const below = await missingBelow(landing, proposal, lineage, own);
  // The fault may lie in the commits below, and those may yet be mended.
  const denials = below.length > 0 ? [] : judgement.denials;
  const missing = [...below, ...heard.objections, ...judgement.missing];
  return { ...judgement, denials, missing, state: 'mergeable', commits, tree, rootTree };
}

type Merged = Pick<Edit, 'before' | 'after'> & { tree: Oid };

/** Undefined on a clash. */
async function mergedTree(landing: Landing<MergeChange>, lineage: Lineage): Promise<Merged | Refusal | undefined> {
  const { row, drafts, ledger } = landing;
  const { resolved, head } = row.change;
  const theirs = (await readCommit(drafts, head)).tree;
  const ours = ledger.view(row.path)?.tree;
  if (!ours || !lineage.base) {
    // A directory that has appeared since has a past, which the head must be traced against.
    if ((await subtreeAt(drafts, ledger.root.tree, namesOf(row.path))) !== EMPTY_TREE) return undefined;
    return (await judgeCreation(landing, theirs)) ?? { tree: theirs, before: EMPTY_TREE, after: theirs };
  }
  const base = (await readCommit(drafts, lineage.base)).tree;
  if (resolved && lineage.base === (resolved.base ?? row.change.lineage.base)) {
    // The full merge holds for as long as nobody has touched a file that it read or wrote.
    const above = await attributesAbove(drafts, ledger.root.tree, namesOf(row.path));
    const holds =
      resolved.attributes === digestOfAttributes(above) &&
      !(await changesClash(drafts, [resolved.onto, ours], [base, theirs]));
    const tree = holds && (await mergeTrees(drafts, { base: resolved.onto, ours, theirs: resolved.tree }));
    if (tree) return { tree, before: resolved.onto, after: resolved.tree };
  }
  const tree = await mergeTrees(drafts, { base, ours, theirs });
  return tree === undefined ? undefined : { tree, before: base, after: theirs };
}

/** The row's lineage as it is now, and what its head landed with if it has. Undefined if it must be traced afresh. */
async function presentLineage(landing: LandingOn<MergeChange>): Promise<(Lineage & { via?: Oid }) | undefined> {
  const { change } = landing.row;
  const { lineage } = change;
  const viaOf = await landedVia(landing);
  if (!viaOf) return undefined;
  const commits = lineage.commits.filter((commit) => !viaOf(commit));
  if (commits.length === 0) return { ...lineage, commits, via: viaOf(change.head) };
  if (commits.length === lineage.commits.length) return lineage;

  const boundary = new Set<Oid>();
  for (const commit of commits) {
    for (const parent of (await readCommit(landing.drafts, commit)).parents) boundary.add(parent);
  }
  for (const commit of commits) boundary.delete(commit);
  return boundary.size === 1 ? { ...lineage, commits, base: [...boundary][0] } : undefined;
}

/** Tells what a commit has landed with since the row's lineage was traced. Undefined if that lineage is out of date. */
async function landedVia(landing: LandingOn<MergeChange>): Promise<((commit: Oid) => Oid | undefined) | undefined> {
  const { tx, branch, row } = landing;
  const { path } = row;
  const { lineage, head } = row.change;
  if (branch) {
    const entered = await enteredBranch(tx, branch, [...lineage.commits, head]);
    return branch.id === lineage.anchor ? (commit) => entered.get(commit) : undefined;
  }
  const moves = landing.ledger.moves.filter((move) => move.path === path);
  if (moves.some(({ from, reason }) => !from || reason !== 'landed')) return undefined;
  if ((await landing.fact(anchors)).get(path) !== lineage.anchor) return undefined;
  const landed = await landing.fact(landedSince);
  return (commit) => landed.get(keyOf(path, commit)) ?? moves.find(({ to }) => to?.commit === commit)?.to?.commit;
}
