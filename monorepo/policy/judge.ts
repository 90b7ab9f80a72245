import type { Requester } from '../../core/access';
import type { Oid } from '../../core/oid';
import { ROOT, type RepoPath } from '../../core/paths';
import type { ChangedFiles } from '../../core/policy/changed-files';
import { peopleIn, type Policy } from '../../core/policy/document';
import { evaluate } from '../../core/policy/evaluate';
import { judgeLeases, type Lease } from '../../core/policy/leases';
import { isGroup } from '../../core/policy/people';
import { combine, type Ruling } from '../../core/policy/ruling';
import type { Candidate } from '../../core/proposals/rules';
import { isPlain } from '../../core/trains/checks';
import { findMovedLeases } from '../../db/branches';
import { findAttested, findLeasesAround, findPoliciesAround } from '../../db/policy';
import type { Proposal } from '../../db/proposals/proposals';
import { findPushers } from '../../db/proposals/reviews';
import type { Row } from '../../db/queue';
import { findGroups, findValidTokens } from '../../db/tokens';
import { treeIdOf } from '../../git/tree';
import { changesAt } from '../../git/tree-paths';
import type { Fact, Landing } from '../queue/round';
import { branchOf } from './branches';
import { judgeChecks, type Ride } from './checks';
import { guardNetwork } from './network';
import { changeOutside } from './scope';
import { findingsOf, type Edit } from './study';

/** A change that is about to land, however it came. */
export interface Offer {
  /** The root's tree if it lands. */
  rootTree: Oid;
  edit: Edit;
  head: Oid;
  /** The commits that would land. */
  commits: Oid[];
  owner: Requester;
  fence?: number;
  /** Only a proposal can have approvals, provenance, or an integrator other than its owner. */
  proposal?: Proposal & { approvers: Requester[] };
  ride?: Ride;
}

export interface Judgement extends Ruling {
  /** Each directory whose policy governs the change. */
  governed: Omit<Candidate, 'commit'>[];
  /** The runs whose passes let it land. */
  passes: number[];
  /** No check may run before it has its approvals. */
  isGuarded: boolean;
}

type Trees = [before: Oid, after: Oid];

const pathsOf = (rows: Row[]): RepoPath[] => [...new Set(rows.map(({ path }) => path))];

export const policiesNearby: Fact<Policy[]> = (tx, rows) => findPoliciesAround(tx, pathsOf(rows));

export const leasesNearby: Fact<Lease[]> = (tx, rows) => {
  const fences = rows.flatMap(({ change }) => ('fence' in change && change.fence) || []);
  return findLeasesAround(tx, pathsOf(rows), fences);
};

/** A protected branch keeps a moved directory's files in the old place, so there the leases that moved count too. */
async function leasesFor(landing: Landing): Promise<Lease[]> {
  const { tx, row } = landing;
  const moved = branchOf(row.change) === undefined ? [] : findMovedLeases(tx, row.path);
  return (await Promise.all([landing.fact(leasesNearby), moved])).flat();
}

/**
 * Compares the root with the candidate root, so it makes no difference which directory a change came through.
 * Undefined if the change is too large to judge under the write lock, and has to be studied outside it first.
 */
export async function judgeOffer(
  landing: Landing,
  offer: Offer,
  only?: { policies: Policy[]; leases: Lease[] },
): Promise<Judgement | undefined> {
  const [policies, leases] = await Promise.all([
    only?.policies ?? landing.fact(policiesNearby),
    only?.leases ?? leasesFor(landing),
  ]);
  const findings = await findingsOf(landing.tx, landing.drafts, policies, offer.edit);
  if (!findings) return undefined;
  const paths = [...leases.map(({ scope }) => scope), ...(Object.keys(findings.files) as RepoPath[])];
  const changed = await changedTrees(landing, offer.rootTree, paths);

  const touched = leases.filter(({ scope }) => changed.has(scope));
  const shown = leases.find(({ id }) => id === offer.fence);
  const rulings = [judgeLeases(touched, offer.owner.name, offer.fence, shown)];
  if (findings.denial) rulings.push(combine([{ denials: [findings.denial] }]));

  const governed: Judgement['governed'] = [];
  for (const policy of policies) {
    const [files, trees] = [findings.files[policy.path], changed.get(policy.path)];
    if (!files || !trees) continue;
    rulings.push(await judgeBy(landing, policy, offer, files, trees));
    const checks = (policy.document.requiredChecks ?? []).filter((check) => check.bind !== 'head' && isPlain(check));
    governed.push({ path: policy.path, tree: trees[1], checks: checks.map(({ name }) => name) });
  }
  const { outlines, passes, networked, ...checked } = await judgeChecks(landing, policies, {
    ...offer,
    proposalId: offer.proposal?.id,
  });
  const { isGuarded, missing } = await guardNetwork(landing.tx, networked, {
    names: [offer.owner, ...(offer.proposal?.authors ?? [])].map(({ name }) => name),
    commits: [...offer.commits, ...offer.edit.commits],
    approvers: offer.proposal?.approvers ?? [],
  });
  const ruling = combine([...rulings, { missing }, checked]);
  return { ...ruling, governed: withOutlines(governed, outlines), passes, isGuarded };
}

/** Checks of one tree share a candidate. A directory's merge ref names the first of its candidates that a check needs. */
function withOutlines(governed: Judgement['governed'], outlines: Judgement['governed']): Judgement['governed'] {
  const all = governed.filter(({ path, checks }) => checks.length > 0 || !outlines.some((one) => one.path === path));
  for (const outline of outlines) {
    const same = all.find(({ path, tree }) => path === outline.path && tree === outline.tree);
    if (same) same.checks.push(...outline.checks);
    else all.push(outline);
  }
  return all;
}

/** Those of these paths that differ in the candidate root. A file counts as an empty tree. */
async function changedTrees(
  { drafts, ledger }: Landing,
  rootTree: Oid,
  paths: RepoPath[],
): Promise<Map<RepoPath, Trees>> {
  const changed = new Map<RepoPath, Trees>(rootTree === ledger.root.tree ? [] : [[ROOT, [ledger.root.tree, rootTree]]]);
  for (const [path, { before, after }] of await changesAt(drafts, ROOT, [ledger.root.tree], rootTree, paths)) {
    changed.set(path, [treeIdOf(before[0]), treeIdOf(after)]);
  }
  return changed;
}

async function judgeBy(
  { drafts, tx }: Landing,
  policy: Policy,
  offer: Offer,
  files: ChangedFiles,
  [before, tree]: Trees,
): Promise<Ruling> {
  const { head, owner, proposal } = offer;
  const approvers: string[] = [];
  for (const { name, paths } of proposal?.approvers ?? []) {
    if (!(await changeOutside(drafts, paths, policy.path, before, tree))) approvers.push(name);
  }
  const [pushers, integrators, attestations] = await Promise.all([
    findPushers(tx, offer.commits),
    findValidTokens(tx, proposal?.integrators ?? [owner.name]),
    findAttested(tx, policy, { tree, head, proposalId: proposal?.id }),
  ]);
  const authors = [owner, ...(proposal?.authors ?? []), ...pushers];
  const names = [...authors, ...integrators].map(({ name }) => name);
  const members = peopleIn(policy.document).some(isGroup) ? await findGroups(tx, [...names, ...approvers]) : undefined;
  return evaluate(policy, {
    files,
    tree,
    head,
    owner,
    authors,
    approvers,
    integrators: integrators.map(({ name }) => name),
    members,
    attestations,
    hasProvenance: Boolean(proposal?.provenance),
    proposalId: proposal?.id,
  });
}
