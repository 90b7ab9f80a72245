import { isOid, type Oid } from '../../core/oid';
import { namesOf, ROOT } from '../../core/paths';
import { printable } from '../../core/text';
import type { Snapshot } from '../../db/verify';
import { parseCommit } from '../../git/commit';
import { targetOfTag, type ObjectReader } from '../../git/object';
import { subtreeAt } from '../../git/tree-paths';
import { isStale } from '../views/stale';
import type { Finding } from './finding';

/** Each row agrees with the object that it names, and each view and mount with the root (I3). */
export async function checkRows(objects: ObjectReader, { views, mounts, refs }: Snapshot): Promise<Finding[]> {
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

async function treeOf(objects: ObjectReader, commit: string): Promise<Oid | undefined> {
  const object = isOid(commit) ? await objects.read(commit) : undefined;
  return object?.type === 'commit' ? parseCommit(object.body).tree : undefined;
}

async function peel(objects: ObjectReader, id: Oid): Promise<Oid> {
  const object = await objects.read(id);
  return object?.type === 'tag' ? peel(objects, targetOfTag(object.body)) : id;
}
