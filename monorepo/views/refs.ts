import type { Oid } from '../../core/oid';
import { isBelow, type RepoPath } from '../../core/paths';
import { headRef } from '../../core/proposals/rules';
import { MAIN } from '../../core/push';
import type { ByteString } from '../../core/text';
import { findProtected } from '../../db/branches';
import { findMount } from '../../db/mounts';
import { findIntegratedHeads } from '../../db/proposals/proposals';
import { findRefs } from '../../db/refs';
import type { Ref, RefList } from '../../git/refs';
import type { Monorepo } from '../monorepo';
import { openView } from './open';

/** What a directory's URL serves: its view as main, and those of its other refs that begin with one of the prefixes. */
export async function refsOf(repo: Monorepo, path: RepoPath, prefixes?: ByteString[]): Promise<RefList> {
  const mayBeMount = isBelow(repo.settings.importDir, path);
  const mounted = mayBeMount && (await mountedRefs(repo, path, prefixes));
  if (mounted) return mounted;
  const [view, others, ended] = await Promise.all([
    openView(repo, path),
    prefixes?.length === 0 ? [] : findRefs(repo.db, path, prefixes),
    integratedHeads(repo, path, prefixes),
  ]);
  // The directory may be one that a first push mounted a moment ago.
  const justMounted = mayBeMount && (await mountedRefs(repo, path, prefixes));
  if (justMounted) return justMounted;
  return { head: MAIN, refs: [...(view ? [{ name: MAIN, id: view.commit }] : []), ...others, ...ended] };
}

/** These are served only to a client that asks by name, or every fetch would grow with every proposal ever made. */
async function integratedHeads({ db }: Monorepo, path: RepoPath, prefixes: ByteString[] = []): Promise<Ref[]> {
  const ids = prefixes.flatMap((prefix) => /^refs\/proposals\/(\d{1,15})\//.exec(prefix)?.[1] ?? []).map(Number);
  const found = ids.length > 0 ? await findIntegratedHeads(db, path, ids) : [];
  return found.map(({ id, head }) => ({ name: headRef(id), id: head }));
}

/** The refs of the repository mounted at exactly this path, if there is one. */
export async function mountedRefs(
  { db }: Monorepo,
  path: RepoPath,
  prefixes?: ByteString[],
): Promise<RefList | undefined> {
  const mount = await findMount(db, path);
  return mount && { head: mount.head, refs: await findRefs(db, path, prefixes && [...prefixes, mount.head]) };
}

/** The tips of the directory's main and of its protected branches: all that they reach has passed its policies. */
export async function landedTips(repo: Monorepo, path: RepoPath): Promise<Oid[]> {
  const [view, branches] = await Promise.all([openView(repo, path), findProtected(repo.db, path)]);
  return [...(view ? [view] : []), ...branches].map(({ commit }) => commit);
}
