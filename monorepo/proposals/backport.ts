import { noProtectedBranch, type Branch } from '../../core/branches';
import type { Oid } from '../../core/oid';
import { ancestorsOf, namesOf, ROOT, type RepoPath } from '../../core/paths';
import { inNameOf, inOwnName } from '../../core/provenance';
import { isRefusal, refusal, type Refusal } from '../../core/refusal';
import { isLimited, reads, type Reader } from '../../core/scopes';
import { printable, shellWord, type ByteString } from '../../core/text';
import { findNearestProtected, findProtected } from '../../db/branches';
import type { Operation } from '../../db/operations';
import { findStepOf } from '../../db/proposals/lineage';
import { subjectOf } from '../../core/commit';
import { readCommit } from '../../git/commit';
import { attributesAbove } from '../../git/merge-attributes';
import { mergeTrees, type Sides } from '../../git/merge-trees';
import { Drafts } from '../../git/object';
import { subtreeAt } from '../../git/tree-paths';
import type { Monorepo } from '../monorepo';
import type { Reading } from '../scopes/sight';
import { movedTo } from '../views/redirects';
import { mergeWithinLimits, treeOf } from './compare';
import type { Composed } from './compose';

const LISTED_CONFLICTS = 20;

/** A branch to backport to. `landedAt` is where its directory was when the change landed. */
export type BackportBranch = Branch & { landedAt: RepoPath };

/** The protected branch of this name at `path`, or else the nearest at or above the directory of a landing. */
export async function findBackportBranch(
  { db, store, reader }: Reading,
  landing: Operation,
  name: string,
  path: RepoPath | undefined,
): Promise<BackportBranch | Refusal> {
  const former = [...ancestorsOf(landing.path), landing.path];
  const present = await Promise.all(former.map(async (one) => (await movedTo(db, store, one)) ?? one));
  const directories = present.filter((one) => reads(reader, one));
  const nearest = path ?? (await findNearestProtected(db, directories, name))?.path;
  const [branch] = nearest ? await findProtected(db, nearest, [name]) : [];
  if (!branch) return noProtectedBranch(path ?? landing.path, name);
  return { ...branch, landedAt: former[present.indexOf(branch.path)] ?? branch.path };
}

/** One commit on the branch's tip, with what a landing on main changed in the branch's directory. */
export async function composeBackport(
  repo: Monorepo,
  { operationId, pushedCommit }: Operation,
  branch: BackportBranch,
  requester: Reader,
): Promise<Composed | Refusal> {
  const { db, store } = repo;
  const { path, name, commit: tip, landedAt } = branch;
  const step = await findStepOf(db, operationId, ROOT);
  if (!step) return nothing(`Operation ${operationId} landed nothing on main.`);
  const treeIn = async (root: Oid | null): Promise<Oid> =>
    subtreeAt(store, await treeOf(store, root), namesOf(landedAt));
  const sides = {
    base: await treeIn(step.oldCommit),
    ours: await treeOf(store, tip),
    theirs: await treeIn(step.newCommit),
  };
  if (sides.base === sides.theirs) return nothing(`Operation ${operationId} changed nothing in ${path}.`);

  const drafts = new Drafts(store);
  const tree = await pick(repo, drafts, branch, sides);
  if (isRefusal(tree)) return tree;
  const landed = (await findStepOf(db, operationId, landedAt))?.newCommit;
  if (Array.isArray(tree)) return conflicting(name, tree, landed);
  if (tree === sides.ours) return nothing(`${name} has that change already.`);

  const original = await readCommit(store, pushedCommit ?? step.newCommit);
  // The root's commits are not a limited token's to know.
  const source = landed ?? (isLimited(requester) ? undefined : step.newCommit);
  const wording = inNameOf(
    original,
    subjectOf(original),
    `This backports ${source ? `commit ${source}` : 'a landing'} to ${name}, at the request of ${requester.name}.`,
    `Mono-Backports-Operation: ${operationId}`,
  );
  const { committer } = inOwnName(Math.floor(Date.now() / 1000));
  return { head: await repo.signer.addSigned(drafts, { ...wording, committer, tree, parents: [tip] }), drafts };
}

/** The merged tree, or the files that conflict. */
async function pick(
  { store }: Monorepo,
  drafts: Drafts,
  { path, startRoot }: Branch,
  sides: Sides,
): Promise<Oid | ByteString[] | Refusal> {
  const clean = await mergeTrees(drafts, sides);
  if (clean) return clean;
  const names = namesOf(path);
  const above = await attributesAbove(store, await treeOf(store, startRoot), names);
  const merged = await mergeWithinLimits(store, drafts, path, sides, undefined, { names, above });
  if (isRefusal(merged)) return merged;
  return 'conflicts' in merged ? merged.conflicts : merged.tree;
}

function nothing(message: string): Refusal {
  return refusal(
    'NOTHING_TO_BACKPORT',
    message,
    'To find the operation that landed a commit: trunkline op find COMMIT',
  );
}

function conflicting(name: string, files: ByteString[], landed = 'COMMIT'): Refusal {
  const listed = files.slice(0, LISTED_CONFLICTS).map(printable).join(', ') || 'a renamed directory';
  return refusal(
    'CONFLICT',
    `That change conflicts with ${name} in ${listed}.`,
    `resolve it:    git fetch && git switch ${shellWord(name)} && git cherry-pick -x -m 1 ${landed}`,
    `then propose:  git push origin ${shellWord(`HEAD:refs/for/${name}`)}`,
  );
}
