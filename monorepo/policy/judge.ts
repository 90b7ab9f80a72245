import type { Requester } from '../../core/access';
import type { Oid } from '../../core/oid';
import { namesOf, type RepoPath } from '../../core/paths';
import { peopleIn, type Policy } from '../../core/policy/document';
import { evaluate } from '../../core/policy/evaluate';
import { judgeLeases, type Lease } from '../../core/policy/leases';
import { isGroup } from '../../core/policy/people';
import { combine, type Ruling } from '../../core/policy/ruling';
import type { Candidate } from '../../core/proposals/rules';
import type { ByteString } from '../../core/text';
import { findAttested, findLeasesAround, findPoliciesAround } from '../../db/policy';
import type { Proposal } from '../../db/proposals/proposals';
import { findPushers } from '../../db/proposals/reviews';
import type { Row } from '../../db/queue';
import { findGroups, findValidTokens } from '../../db/tokens';
import { kindOf, treeIdOf, type TreeEntry } from '../../git/tree';
import { changedFiles, entryAt } from '../../git/tree-paths';
import type { Fact, Landing } from '../queue/round';
import { changeOutside } from './scope';

/** A change that is about to land, however it came. */
export interface Offer {
  /** The root's tree if it lands. */
  rootTree: Oid;
  head: Oid;
  /** The commits that would land. */
  commits: Oid[];
  owner: Requester;
  fence?: number;
  /** Only a proposal can have approvals, provenance, or an integrator other than its owner. */
  proposal?: Proposal & { approvers: Requester[] };
}

export interface Judgement extends Ruling {
  /** Each directory whose policy governs the change. */
  governed: Omit<Candidate, 'commit'>[];
}

type Sides = [before: TreeEntry | undefined, after: TreeEntry | undefined];

const pathsOf = (rows: Row[]): RepoPath[] => [...new Set(rows.map(({ path }) => path))];

export const policiesNearby: Fact<Policy[]> = (tx, rows) => findPoliciesAround(tx, pathsOf(rows));

export const leasesNearby: Fact<Lease[]> = (tx, rows) => {
  const fences = rows.flatMap(({ change }) => ('fence' in change && change.fence) || []);
  return findLeasesAround(tx, pathsOf(rows), fences);
};

/** Compares the root with the candidate root, so it makes no difference which directory a change came through. */
export async function judgeOffer(landing: Landing, offer: Offer): Promise<Judgement> {
  const { drafts, ledger } = landing;
  const changeAt = async (path: RepoPath): Promise<Sides | undefined> => {
    const before = await entryAt(drafts, ledger.root.tree, namesOf(path));
    const after = await entryAt(drafts, offer.rootTree, namesOf(path));
    return before?.id === after?.id && before?.mode === after?.mode ? undefined : [before, after];
  };

  const leases = await landing.fact(leasesNearby);
  const touched: Lease[] = [];
  for (const lease of leases) if (await changeAt(lease.scope)) touched.push(lease);
  const shown = leases.find(({ id }) => id === offer.fence);
  const rulings = [judgeLeases(touched, offer.owner.name, offer.fence, shown)];

  const governed: Judgement['governed'] = [];
  for (const policy of await landing.fact(policiesNearby)) {
    const sides = await changeAt(policy.path);
    const ruling = sides && (await judgeBy(landing, policy, offer, sides));
    if (!ruling) continue;
    rulings.push(ruling);
    const checks = (policy.document.requiredChecks ?? []).filter(({ bind }) => bind !== 'head');
    governed.push({ path: policy.path, tree: treeIdOf(sides[1]), checks: checks.map(({ name }) => name) });
  }
  return { ...combine(rulings), governed };
}

/** Undefined if no file that the policy governs has changed. */
async function judgeBy(
  { drafts, tx }: Landing,
  policy: Policy,
  offer: Offer,
  sides: Sides,
): Promise<Ruling | undefined> {
  const { head, owner, proposal } = offer;
  const [before, tree] = [treeIdOf(sides[0]), treeIdOf(sides[1])];
  // A file in the directory's own place counts, or a symlink there could stand in for all that it should hold.
  const files: ByteString[] = sides.some((entry) => entry && kindOf(entry) !== 'tree') ? [''] : [];
  for await (const { path } of changedFiles(drafts, before, tree)) files.push(path.slice(1));
  if (files.length === 0) return undefined;

  const approvers: string[] = [];
  for (const { name, paths } of proposal?.approvers ?? []) {
    if (!(await changeOutside(drafts, paths, policy.path, before, tree))) approvers.push(name);
  }
  const [pushers, integrators, attestations] = await Promise.all([
    findPushers(tx, offer.commits),
    findValidTokens(tx, proposal?.integrators ?? [owner.name]),
    findAttested(tx, policy, { tree, head, proposalId: proposal?.id }),
  ]);
  const names = [owner, ...pushers, ...integrators].map(({ name }) => name);
  const members = peopleIn(policy.document).some(isGroup) ? await findGroups(tx, [...names, ...approvers]) : undefined;
  return evaluate(policy, {
    files,
    tree,
    head,
    owner,
    authors: [owner, ...(proposal?.authors ?? []), ...pushers],
    approvers,
    integrators: integrators.map(({ name }) => name),
    members,
    attestations,
    hasProvenance: Boolean(proposal?.provenance),
  });
}
