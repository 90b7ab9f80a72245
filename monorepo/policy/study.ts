import { fingerprint } from '../../core/ids';
import type { Oid } from '../../core/oid';
import { namesOf, overlaps, type RepoPath } from '../../core/paths';
import type { ChangedFiles } from '../../core/policy/changed-files';
import type { Policy } from '../../core/policy/document';
import { deniedInHistory } from '../../core/policy/evaluate';
import type { Refusal } from '../../core/refusal';
import { findPoliciesAround } from '../../db/policy';
import type { Db } from '../../db/sql';
import { findStudy, saveStudy } from '../../db/studies';
import { readRoot } from '../../db/views';
import { Budget, ifSmall } from '../../git/budget';
import { treesOfCommit } from '../../git/commit';
import type { ObjectReader } from '../../git/object';
import { subtreeAt } from '../../git/tree-paths';
import { failpoint } from '../../runtime/failpoints';
import type { Monorepo } from '../monorepo';
import { Tally } from './tally';

/** What a change does to its directory. It names only ids, so it is the same before the write lock and under it. */
export interface Edit {
  path: RepoPath;
  /** Two trees that differ in just the files that the landing changes. */
  before: Oid;
  after: Oid;
  /** The commits whose own changes count too, since they stay in history. */
  commits: Oid[];
}

/** What the policies' rules on paths make of an edit. */
export interface Findings {
  /** By the path of each policy that governs a changed file. */
  files: Record<RepoPath, ChangedFiles>;
  /** Set if one of the commits changes a denied path. */
  denial?: Refusal;
}

export async function study(budget: Budget, policies: Policy[], edit: Edit): Promise<Findings> {
  const files: Findings['files'] = {};
  for (const [policy, changed] of await new Tally(budget, policies, edit.path).of([edit.before], edit.after)) {
    files[policy.path] = changed;
  }
  const denying = policies.filter(({ document }) => document.deniedPaths?.length);
  if (denying.length === 0 || Object.values(files).some(({ denied }) => denied !== undefined)) return { files };

  const tally = new Tally(budget, denying, edit.path);
  for (const commit of edit.commits) {
    const { parents, tree } = await treesOfCommit(budget, commit);
    if (tree === edit.after && parents.includes(edit.before)) continue;
    for (const [policy, { denied }] of await tally.of(parents, tree)) {
      if (denied !== undefined) return { files, denial: deniedInHistory(policy, denied, commit) };
    }
  }
  return { files };
}

/** For use under the write lock. Undefined if the edit is large, and was not studied under just these policies. */
export async function findingsOf(
  db: Db,
  objects: ObjectReader,
  nearby: Policy[],
  edit: Edit,
): Promise<Findings | undefined> {
  const policies = overlapping(nearby, edit.path);
  return (await ifSmall(objects, (budget) => study(budget, policies, edit))) ?? findStudy(db, keyOf(policies, edit));
}

/** Studies a large edit with no lock held, and leaves the findings for whichever worker lands it. */
export async function studyAhead(db: Db, objects: ObjectReader, edit: Edit, signal?: AbortSignal): Promise<void> {
  await studyUnder(db, objects, await findPoliciesAround(db, [edit.path]), edit, signal);
}

/** The same for a change that replaces its directory's tree: a direct push, an import or a push to a mount. */
export async function studyReplacement(
  { db, store }: Monorepo,
  edit: Omit<Edit, 'before'>,
  signal?: AbortSignal,
): Promise<void> {
  const policies = overlapping(await findPoliciesAround(db, [edit.path]), edit.path);
  if (policies.length === 0) return;
  const before = await subtreeAt(store, (await readRoot(db)).tree, namesOf(edit.path));
  await studyUnder(db, store, policies, { ...edit, before }, signal);
}

/** The same under these policies. */
export async function studyUnder(
  db: Db,
  objects: ObjectReader,
  nearby: Policy[],
  edit: Edit,
  signal: AbortSignal | undefined,
): Promise<void> {
  const policies = overlapping(nearby, edit.path);
  if (await ifSmall(objects, (budget) => study(budget, policies, edit))) return;
  await failpoint('study.large');
  const key = keyOf(policies, edit);
  const findings = await findStudy<Findings>(db, key);
  await saveStudy(db, key, findings ?? (await study(new Budget(objects, Infinity, signal), policies, edit)));
}

/** Leaves out the policies that are there only for their checks' inputs, or for other rows of a round, and those that only turn branches on. */
function overlapping(policies: Policy[], directory: RepoPath): Policy[] {
  const hasRules = ({ document }: Policy): boolean => Object.keys(document).some((key) => key !== 'branches');
  return policies.filter((one) => overlaps(one.path, directory) && hasRules(one));
}

function keyOf(policies: Policy[], { path, before, after, commits }: Edit): string {
  const versions = policies.map((policy) => [policy.path, policy.version]);
  return fingerprint(path, before, after, commits, versions);
}
