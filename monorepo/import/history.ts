import type { Oid } from '../../core/oid';
import { ancestorsOf, namesOf, ROOT, type RepoPath } from '../../core/paths';
import { inOwnName, type Chain } from '../../core/provenance';
import type { ImportRequest } from '../../core/queue';
import { holdingOffGc } from '../../db/locks';
import { addToRequest, type Operation } from '../../db/operations';
import { findViewsAround } from '../../db/views';
import { readBrief } from '../../git/commit';
import { failpoint } from '../../runtime/failpoints';
import type { Monorepo } from '../monorepo';
import type { Landing } from '../queue/round';
import { Copier, fromAbove, listHistory } from '../views/copies';

/** The copy of an imported tip for each directory above it, which that directory's roll-up takes as a second parent. */
export type Copies = Record<RepoPath, Oid>;

function copiesOf(copier: Copier, path: RepoPath, commit: Oid): Copies {
  const copies = copier.copies.get(commit) ?? [];
  return Object.fromEntries(ancestorsOf(path).map((above, depth) => [above, copies[depth] as Oid]));
}

/** Stores the history as the views above will show it. `continues` was imported before. Undefined if it is too long. */
export async function copyForViewsAbove(
  repo: Monorepo,
  operation: Operation<ImportRequest>,
  continues: Oid | undefined,
  signal: AbortSignal,
): Promise<Copies | undefined> {
  const { db, store } = repo;
  const {
    path,
    request: { tip },
  } = operation;
  if (path === ROOT) return {};
  let ids = await listHistory(store, [tip], signal);
  if (!ids) return undefined;
  const copier = new Copier(fromAbove(namesOf(path)));
  if (continues) {
    // Working out the earlier copies' ids costs far less than storing them again.
    await copier.addAll(store, (await listHistory(store, [continues], signal)) ?? [], () => signal.throwIfAborted());
    const earlier = copiesOf(copier, path, continues);
    const views = await findViewsAround(db, ancestorsOf(path), []);
    const have = await Promise.all(
      views.map((view) =>
        store.tryGit(['merge-base', '--is-ancestor', earlier[view.path] as Oid, view.commit], { signal }),
      ),
    );
    const isKept = views.length === ancestorsOf(path).length && have.every(({ exitCode }) => exitCode === 0);
    if (isKept) ids = ids.filter((id) => !copier.copies.has(id));
  }
  const wanted = ids;
  return holdingOffGc(repo.uploadDb, async (held) => {
    await copier.addAll(store, wanted, (drafts) => (signal.throwIfAborted(), store.write(drafts)));
    await failpoint('import.copied');
    const copies = copiesOf(copier, path, tip);
    await addToRequest(held, operation, { copies });
    return copies;
  });
}

/**
 * The same for a proposal that catches up with a source, whose commits are few. Each commit that they build on gets a
 * stand-in with its files and no parent, since finding its own copy would take a walk through the whole history.
 */
export async function copyMerged({ drafts }: Landing, { path, commits, tip }: Chain): Promise<Copies> {
  if (path === ROOT) return {};
  const copier = new Copier(fromAbove(namesOf(path)));
  for (const commit of commits) {
    for (const id of commit.parents.slice(0, 2).filter((parent) => !copier.copies.has(parent))) {
      const { tree, committer } = await readBrief(drafts, id);
      const wording = inOwnName(committer.seconds, `Continue the imported history of ${path} from ${id}`);
      await copier.add(drafts, { ...wording, id, tree, parents: [] });
    }
    await copier.add(drafts, commit);
  }
  return copiesOf(copier, path, tip.id);
}
