import { movedPath } from '../../core/moves';
import { namesOf, type RepoPath } from '../../core/paths';
import { findRedirect } from '../../db/moves/redirects';
import type { Db } from '../../db/sql';
import type { ObjectReader } from '../../git/object';
import { entryAt } from '../../git/tree-paths';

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
