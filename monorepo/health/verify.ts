import type { Finding } from '../../core/health';
import { isOid, type Oid } from '../../core/oid';
import { namesOf, ROOT } from '../../core/paths';
import { headRef } from '../../core/proposals/rules';
import { printable } from '../../core/text';
import { takeSnapshot, type Snapshot } from '../../db/health';
import { commitsOfDoneOperations } from '../../db/storage';
import { findRunCommits } from '../../db/trains/runs';
import { parseCommit } from '../../git/commit';
import { findDamage, type Damage } from '../../git/fsck';
import { targetOfTag, type ObjectReader } from '../../git/object';
import { subtreeAt } from '../../git/tree-paths';
import type { Monorepo } from '../monorepo';
import { findLeftBehind } from '../secrets/purged';
import { isStale } from '../views/repair';
import { checkBranchRows } from './branches';
import { checkReflogs } from './reflogs';

export interface Verification {
  ok: boolean;
  problems: Finding[];
  checked: { views: number; tombstones: number; refs: number };
}

const MOST_PROBLEMS = 1000;

/**
 * Checks the monorepo as it stood at one moment. It takes no lock and changes nothing, so pushes go on.
 * A repack can move an object from under the check, so only what a second pass also finds is reported.
 */
export async function verify(repo: Monorepo, signal: AbortSignal): Promise<Verification> {
  const first = await onePass(repo, signal);
  if (first.ok) return first;
  const key = ({ code, path, object, message }: Finding): string => [code, path ?? object ?? message].join(' ');
  const suspects = new Set(first.problems.map(key));
  const second = await onePass(repo, signal);
  const problems = second.problems.filter((problem) => suspects.has(key(problem))).slice(0, MOST_PROBLEMS);
  return { ...second, ok: problems.length === 0, problems };
}

async function onePass(repo: Monorepo, signal: AbortSignal): Promise<Verification> {
  const snapshot = await takeSnapshot(repo.db);
  const damage = await findDamage(repo.store, await tipsOf(repo, snapshot), signal);
  // The other checks read commits and trees, and mean nothing until those can be trusted.
  const problems =
    damage.length > 0
      ? damage.map(describe)
      : [
          ...(await checkRows(repo.store, snapshot)),
          ...checkProposals(snapshot),
          ...(await checkBranchRows(repo.store, snapshot)),
          ...(await checkReflogs(repo, snapshot, signal)),
        ];
  for await (const { id: object } of findLeftBehind(repo)) {
    const message = `Object ${object} was purged, and is still stored. Run the same purge again.`;
    problems.push({ code: 'PURGE_UNFINISHED', object, message });
    break;
  }
  const { views, tombstones, refs } = snapshot;
  const checked = { views: views.length, tombstones: tombstones.length, refs: refs.length };
  return { ok: problems.length === 0, problems, checked };
}

/** What the rows name, the commits of done operations, which stay retrievable (I4), and those of runs. */
async function tipsOf({ db }: Monorepo, { views, tombstones, refs, proposals, branches }: Snapshot): Promise<string[]> {
  const tips = new Set([...[...views, ...tombstones].map(({ commit }) => commit), ...refs.map(({ id }) => id)]);
  for (const { startRoot } of branches) if (startRoot) tips.add(startRoot);
  for await (const page of commitsOfDoneOperations(db)) for (const id of page) tips.add(id);
  for (const id of await findRunCommits(db)) tips.add(id);
  for (const { revisions } of proposals) for (const id of revisions) tips.add(id);
  return [...tips].filter(isOid);
}

function describe({ kind, object, detail }: Damage): Finding {
  if (!object) return { code: 'STORE_DAMAGED', message: `Git says: ${detail}` };
  const code = kind === 'missing' ? 'OBJECT_MISSING' : 'OBJECT_DAMAGED';
  return { code, object, message: `Object ${object} is ${kind}. Git says: ${detail}` };
}

/** Each row agrees with the object that it names, and each view and mount with the root (I3). */
async function checkRows(objects: ObjectReader, { views, mounts, refs }: Snapshot): Promise<Finding[]> {
  const findings: Finding[] = [];
  const rootTree = await treeOf(objects, views.find(({ path }) => path === ROOT)?.commit ?? '');
  for (const view of views) {
    const { path, commit, tree } = view;
    if ((await treeOf(objects, commit)) !== tree) {
      findings.push({
        code: 'ROW_WRONG',
        path,
        message: `The view of ${path} names ${commit}, which is no commit of its tree ${tree}.`,
      });
    }
    if (rootTree && (await isStale(objects, rootTree, view))) {
      findings.push({
        code: 'VIEW_STALE',
        path,
        message: `The view of ${path} does not hold what the root has there (I3).`,
      });
    }
  }
  for (const { path, commit } of mounts) {
    const tree = (await treeOf(objects, commit ?? '')) ?? '';
    if (!rootTree || (await subtreeAt(objects, rootTree, namesOf(path))) === tree) continue;
    const message = `The default branch of the mount at ${path} does not hold what the root has there.`;
    findings.push({ code: 'VIEW_STALE', path, message });
  }
  for (const { path, name, id, peeled } of refs) {
    if (isOid(id) && (!peeled || (await peel(objects, id)) === peeled)) continue;
    findings.push({
      code: 'ROW_WRONG',
      path,
      message: `${printable(name)} at ${path} names ${id}, which does not lead to ${peeled ?? 'an object'}.`,
    });
  }
  return findings;
}

/** An active proposal's head is its last revision, and is what its ref serves. */
function checkProposals({ proposals, refs }: Snapshot): Finding[] {
  const served = new Map(refs.map(({ path, name, id }) => [`${name} ${path}`, id]));
  return proposals.flatMap(({ id, path, head, revisions }): Finding[] => {
    if (revisions.at(-1) === head && served.get(`${headRef(id)} ${path}`) === head) return [];
    const message = `Proposal ${id} is at ${head}, which is not both its last revision and its ref.`;
    return [{ code: 'ROW_WRONG', path, object: head, message }];
  });
}

async function treeOf(objects: ObjectReader, commit: string): Promise<Oid | undefined> {
  const object = isOid(commit) ? await objects.read(commit) : undefined;
  return object?.type === 'commit' ? parseCommit(object.body).tree : undefined;
}

async function peel(objects: ObjectReader, id: Oid): Promise<Oid> {
  const object = await objects.read(id);
  return object?.type === 'tag' ? peel(objects, targetOfTag(object.body)) : id;
}
