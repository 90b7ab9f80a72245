import type { StoredCommit } from '../../core/commit';
import type { Oid } from '../../core/oid';
import type { RepoPath } from '../../core/paths';
import { amendsLanded, sketchOf, type Sketch } from '../../core/proposals/identity';
import type { LateAmend } from '../../core/proposals/waits';
import { findLandedOn } from '../../db/proposals/revisions';
import type { Db } from '../../db/sql';
import { readCommit } from '../../git/commit';
import type { ObjectStore } from '../../git/store';
import { firstChanges } from './compare';

interface Pusher {
  store: ObjectStore;
  db: Db;
  path: RepoPath;
  owner: string;
}

/**
 * A proposal can land while its author is amending it. Both versions then start from one commit, so merging them keeps
 * whatever the amend took out. `commits` are the pushed ones, parents first. Gives the highest that is such an amend.
 */
export async function findLateAmend(pusher: Pusher, commits: Oid[]): Promise<LateAmend | undefined> {
  let found: LateAmend | undefined;
  let isAltered = false;
  for (const id of commits) {
    const fresh = await readCommit(pusher.store, id);
    const parent = found?.landed ?? fresh.parents[0];
    const original = parent && fresh.parents.length === 1 && (await findOriginal(pusher, fresh, parent));
    if (!original) break;
    found = { proposalId: original.proposalId, landed: original.commit.id, amended: id };
    isAltered = original.commit.tree !== fresh.tree;
  }
  return isAltered ? found : undefined;
}

/** The landed child of `parent` that `fresh` rewrites. */
async function findOriginal(
  pusher: Pusher,
  fresh: StoredCommit,
  parent: Oid,
): Promise<{ proposalId: number; commit: StoredCommit } | undefined> {
  const { store, db, path, owner } = pusher;
  for (const { id: proposalId, commits } of await findLandedOn(db, path, owner, parent)) {
    const child = commits[commits.indexOf(parent) + 1];
    if (!child || (await store.info([child])).includes(undefined)) continue;
    const commit = await readCommit(store, child);
    if (commit.parents.join() !== parent) continue;
    if (amendsLanded(await sketch(pusher, fresh), await sketch(pusher, commit))) return { proposalId, commit };
  }
  return undefined;
}

async function sketch({ store, path }: Pusher, commit: StoredCommit): Promise<Sketch> {
  const changes = await firstChanges(store, path, { base: commit.parents[0] ?? null, head: commit.id });
  return sketchOf(
    commit,
    changes.map((change) => change.path),
  );
}
