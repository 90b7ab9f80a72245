import { readOnly } from '../../core/mounts';
import type { Oid } from '../../core/oid';
import { namesOf, overlaps, type RepoPath } from '../../core/paths';
import type { Missing } from '../../core/policy/ruling';
import { PROPOSAL_REF } from '../../core/proposals/rules';
import { refusal, type Refusal } from '../../core/refusal';
import { shellWord } from '../../core/text';
import { findMountsAround } from '../../db/mounts';
import { subtreeAt } from '../../git/tree-paths';
import type { Landing } from '../queue/round';
import { guardOldPlaces } from './branches';
import { judgeOffer } from './judge';

export interface DirectOffer {
  rootTree: Oid;
  head: Oid;
  /** Those of a direct push. An import or a mount is judged by its tip alone. */
  commits?: Oid[];
  fence?: number;
}

export const NOT_STUDIED = refusal(
  'POLICY_CHANGED',
  'This change is large, so it was checked before it was queued, and a policy or its directory has changed since.',
  'Run the same command again.',
);

/** For a landing that is not a proposal. It cannot wait, so whatever would block it refuses it. */
export async function passGates(
  landing: Landing,
  { rootTree, head, commits, fence }: DirectOffer,
): Promise<{ refusal?: Refusal; warnings: string[] }> {
  const { drafts, ledger, row, requester } = landing;
  const guarded = (await guardMounts(landing, rootTree)) ?? (await guardOldPlaces(landing, rootTree));
  if (guarded) return { refusal: guarded, warnings: [] };
  const treeIn = (root: Oid): Promise<Oid> => subtreeAt(drafts, root, namesOf(row.path));
  const [before, after] = [await treeIn(ledger.root.tree), await treeIn(rootTree)];
  const edit = { path: row.path, before, after, commits: commits ?? [] };
  const offer = { rootTree, edit, head, commits: commits ?? [head], fence, owner: requester };
  const judgement = await judgeOffer(landing, offer);
  if (!judgement) return { refusal: NOT_STUDIED, warnings: [] };
  const { denials, missing, warnings } = judgement;
  return { refusal: denials[0] ?? blocked(landing, missing), warnings };
}

function blocked({ row }: Landing, missing: Missing[]): Refusal | undefined {
  const [first] = missing;
  if (!first) return undefined;
  const message = `This change needs ${missing.map((item) => item.message).join('; ')}.`;
  if (missing.every(({ kind }) => kind === 'fence')) {
    return refusal('FENCE_REQUIRED', message, 'Show it as you push: git push -o fence=TOKEN');
  }
  const leased = missing.every(({ kind }) => kind === 'lease' || kind === 'fence');
  const hint =
    row.change.type === 'push' || row.change.type === 'branch'
      ? `Propose it, and it lands when it may: git push origin HEAD:${PROPOSAL_REF}`
      : `See what stands in its way: trunkline ${leased ? 'lease list' : 'policy show'} ${shellWord(first.path)}`;
  if (leased) return refusal('LEASE_HELD', message, hint);
  const reveals = missing.flatMap((item) => [item.path, ...(item.reveals ?? [])]);
  return { ...refusal('POLICY_BLOCKED', message, hint), reveals };
}

/** Refuses a candidate root that changes what lies inside a mount, unless the row is that mount's own. */
export async function guardMounts(landing: Landing, rootTree: Oid): Promise<Refusal | undefined> {
  const { repo, row, drafts, ledger, tx } = landing;
  const { importDir } = repo.settings;
  const changes = async (path: RepoPath): Promise<boolean> =>
    (await subtreeAt(drafts, ledger.root.tree, namesOf(path))) !== (await subtreeAt(drafts, rootTree, namesOf(path)));

  // Nearly every landing is cleared here, with no query.
  const inReach = overlaps(row.path, importDir);
  if (row.change.type === 'mount' || !inReach || !(await changes(importDir))) return undefined;
  for (const { path } of await findMountsAround(tx, row.path)) if (await changes(path)) return readOnly(path);
  return undefined;
}
