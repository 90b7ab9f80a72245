import { directoryMoved, movedPath } from '../../core/moves';
import { namesOf, type RepoPath } from '../../core/paths';
import type { Refusal } from '../../core/refusal';
import { reads, type Reader } from '../../core/scopes';
import { findRedirect } from '../../db/moves/redirects';
import type { Db } from '../../db/sql';
import type { ObjectReader } from '../../git/object';
import { entryAt } from '../../git/tree-paths';

type Stores = { db: Db; store: ObjectReader };

/** A redirect can lead into a directory that has moved on since, as one of its parts or with its parent. */
const MOST_HOPS = 8;

/** Where a directory has moved to. Undefined if it has not, or something else has been made in its old place. */
export async function movedTo(db: Db, objects: ObjectReader, path: RepoPath): Promise<RepoPath | undefined> {
  let target: RepoPath | undefined;
  for (let hops = 0; hops < MOST_HOPS; hops++) {
    const redirect = await findRedirect(db, target ?? path);
    if (!redirect || (await entryAt(objects, redirect.rootTree, namesOf(redirect.from)))) break;
    target = movedPath(redirect, target ?? path);
  }
  return target === path ? undefined : target;
}

/** Where a directory is now, as far as this reader may know. */
export async function presentPath({ db, store }: Stores, reader: Reader, path: RepoPath): Promise<RepoPath> {
  const target = await movedTo(db, store, path);
  return target && reads(reader, target) ? target : path;
}

/** The API does not redirect, so it refuses the path that a directory has left. */
export async function refuseOldPath(repo: Stores, reader: Reader, path: RepoPath): Promise<Refusal | undefined> {
  const present = await presentPath(repo, reader, path);
  return present === path ? undefined : directoryMoved(path, present);
}
