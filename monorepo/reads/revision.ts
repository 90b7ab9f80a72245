import { isOid, type Oid } from '../../core/oid';
import { namesOf, ROOT, type RepoPath } from '../../core/paths';
import { joinNames } from '../../core/reads';
import { refusal, type Refusal } from '../../core/refusal';
import { fromBytes, oneLine, toBytes, type ByteString } from '../../core/text';
import { findFormerTip, findNearestRef, type Placed } from '../../db/refs';
import { readRoot } from '../../db/views';
import type { Monorepo } from '../monorepo';

/** A path at a revision: a commit, and the names that lead down from its tree. */
export interface Place {
  commit: Oid;
  names: ByteString[];
}

/** Finds the commit that `rev` means for a path of the monorepo. It makes no view. */
export async function resolveRevision(repo: Monorepo, rev: string, names: ByteString[]): Promise<Place | Refusal> {
  if (rev === 'main' || rev === 'HEAD') return { commit: (await readRoot(repo.db)).commit, names };
  const found = await lookUp(repo, rev, directoriesAlong(names, repo.settings.limits.pathBytes));
  if (found && (await isCommit(repo, found.id)))
    return { commit: found.id, names: names.slice(namesOf(found.path).length) };
  return refusal(
    'UNKNOWN_REVISION',
    `"${oneLine(rev)}" names no commit.`,
    "Give main, a commit's full id, or a tag of a directory at or above the path.",
  );
}

export async function isCommit({ store }: Monorepo, id: Oid): Promise<boolean> {
  return (await store.info([id]))[0]?.type === 'commit';
}

async function lookUp({ db }: Monorepo, rev: string, directories: RepoPath[]): Promise<Placed | undefined> {
  const id = rev.toLowerCase();
  if (isOid(id)) return (await findFormerTip(db, directories, id)) ?? { path: ROOT, id };
  const name = toBytes(rev);
  return findNearestRef(db, directories, [name, `refs/tags/${name}`, `refs/heads/${name}`]);
}

/** The directories at and above a path that are short enough to have refs. */
function directoriesAlong(names: ByteString[], pathBytes: number): RepoPath[] {
  const directories = [ROOT];
  for (let depth = 1; depth <= names.length; depth++) {
    const path = joinNames(names.slice(0, depth));
    if (path.length > pathBytes) break;
    directories.push(fromBytes(path) as RepoPath);
  }
  return directories;
}
