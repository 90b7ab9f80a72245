import { deny, denyProposer, type Requester } from '../../core/access';
import { denyRewrite, refOfBranch, type Branch } from '../../core/branches';
import type { RepoPath } from '../../core/paths';
import { refusal, type Refusal } from '../../core/refusal';
import { oneLine, shellWord } from '../../core/text';
import { findBranches, findProposalsFor } from '../../db/branches';
import { deleteRef } from '../../db/refs';
import type { Tx } from '../../db/sql';
import type { Monorepo } from '../monorepo';
import { changeFact } from '../policy/facts';

/** Deletes an ordinary branch for its owner or an admin, and a protected one for an admin. Branches need not be on. */
export async function deleteBranch(
  repo: Monorepo,
  by: Requester,
  path: RepoPath,
  name: string,
): Promise<Branch | Refusal> {
  return (
    denyProposer(by, path) ??
    changeFact(repo, async (tx) => {
      const [branch] = await findBranches(tx, path, [refOfBranch(name)]);
      if (!branch) {
        const hint = `List its branches: trunkline branch list --path ${shellWord(path)}`;
        return refusal('NOT_FOUND', `${path} has no branch ${oneLine(name)} to delete.`, hint);
      }
      const refused = branch.isProtected
        ? (deny(by, 'admin', path) ?? (await inUse(tx, branch)))
        : denyRewrite(by, branch);
      if (refused) return refused;
      await deleteRef(tx, path, branch.ref);
      const data = { name, oldId: branch.commit, newId: null, protected: branch.isProtected, forced: false };
      return { result: branch, news: { type: 'branch.deleted', actor: by.name, path, data } };
    })
  );
}

async function inUse(tx: Tx, { path, name }: Branch): Promise<Refusal | undefined> {
  const [first, ...more] = await findProposalsFor(tx, path, name);
  if (first === undefined) return undefined;
  const others = more.length > 0 ? `, and so are ${more.length} more` : '';
  return refusal(
    'BRANCH_IN_USE',
    `Proposal ${first} is for ${name}${others}.`,
    `Close it: trunkline proposal close ${first}`,
  );
}
