import { WRONG_CURSOR } from '../../core/api/reads';
import { isOid, type Oid } from '../../core/oid';
import { namesOf, ROOT, type RepoPath } from '../../core/paths';
import { denyNames, isAtOrBelow, joinNames } from '../../core/reads';
import { invalidRequest, isRefusal, refusal, type Refusal } from '../../core/refusal';
import { isLimited, reads } from '../../core/scopes';
import { fromBytes, oneLine, printable, toBytes, type ByteString } from '../../core/text';
import { findFormerTip, findNearestRef, type Placed } from '../../db/refs';
import { readRoot } from '../../db/views';
import { readCommit } from '../../git/commit';
import { Drafts } from '../../git/object';
import type { TreeEntry } from '../../git/tree';
import { entryAt, graft } from '../../git/tree-paths';
import type { Monorepo } from '../monorepo';
import { findReadProposal } from '../scopes/proposals';
import { findUnseen, placeAmong, type Reading } from '../scopes/sight';
import { refsOf } from '../views/refs';

/** A path at a revision: a commit, and the names that lead down from its tree. */
export interface Place {
  commit: Oid;
  /** The directory that the commit's tree is of. */
  directory: ByteString[];
  names: ByteString[];
}

/** Which version of the monorepo a read is of. */
export interface Version {
  rev: string;
  proposal?: number;
}

/** `drafts` holds the trees above a proposal's directory, which are made for the read and never stored. */
export type FoundEntry = TreeEntry & Place & { drafts?: Drafts };

/**
 * Every read finds its commit here. `pinned` is the commit in a cursor: later pages are read from it, however main has
 * moved. A path above a proposal's directory is placed at that directory.
 */
export async function locate(
  repo: Reading,
  names: ByteString[],
  { rev, proposal }: Version,
  pinned?: Oid,
): Promise<Place | Refusal> {
  if (proposal !== undefined && rev !== 'main') return invalidRequest('Give rev or proposal, not both.');
  const denied = denyNames(repo.reader, names);
  if (denied) return denied;
  const place = await (proposal ? resolveProposal(repo, proposal, names) : resolveRevision(repo, rev, names));
  if (isRefusal(place) || pinned === undefined) return place;
  const viewpoint = isLimited(repo.reader) && { ...repo, path: pathOf(place.directory) };
  const isHidden = viewpoint && (await findUnseen(viewpoint, [pinned], 'commits')).size > 0;
  return !isHidden && (await isCommit(repo, pinned))
    ? { ...place, commit: pinned }
    : invalidRequest(`cursor: ${WRONG_CURSOR}.`);
}

export async function findEntry(
  repo: Reading,
  names: ByteString[],
  version: Version,
  pinned?: Oid,
): Promise<FoundEntry | Refusal> {
  const place = await locate(repo, names, version, pinned);
  if (isRefusal(place)) return place;
  const { commit, directory } = place;
  const { tree } = await readCommit(repo.store, commit);
  const drafts = names.length < directory.length ? new Drafts(repo.store) : undefined;
  const root = drafts && (await graft(drafts, (await readRoot(repo.db)).tree, directory, tree));
  const entry = await (drafts ? root && entryAt(drafts, root, names) : entryAt(repo.store, tree, place.names));
  if (entry) return { ...entry, ...place, drafts };
  const message = `There is no ${printable(joinNames(names))} in commit ${commit}.`;
  return refusal('NOT_FOUND', message, 'List its directory: GET /api/v1/tree?path=');
}

/** A proposal is its head inside its directory, and main everywhere else. */
async function resolveProposal(repo: Reading, id: number, names: ByteString[]): Promise<Place | Refusal> {
  const proposal = await findReadProposal(repo, id);
  if (isRefusal(proposal)) return proposal;
  const directory = namesOf(proposal.path);
  if (!isAtOrBelow(directory, names) && !isAtOrBelow(names, directory)) return resolveRevision(repo, 'main', names);
  if (await isCommit(repo, proposal.head))
    return { commit: proposal.head, directory, names: names.slice(directory.length) };
  return refusal('UNKNOWN_REVISION', `GC has removed the commits of proposal ${id}.`, 'Read main instead.');
}

/** Finds the commit that `rev` means for a path of the monorepo. It makes no view, except for a limited token. */
async function resolveRevision(repo: Reading, rev: string, names: ByteString[]): Promise<Place | Refusal> {
  const isMain = rev === 'main' || rev === 'HEAD';
  if (isMain && !isLimited(repo.reader)) return { commit: (await readRoot(repo.db)).commit, directory: [], names };
  const directories = directoriesAlong(names, repo.settings.limits.pathBytes).filter((one) => reads(repo.reader, one));
  if (isMain) return mainOfTop(repo, directories[0], names);
  const found = await lookUp(repo, rev, directories);
  if (found && (await isCommit(repo, found.id))) {
    const directory = namesOf(found.path);
    return { commit: found.id, directory, names: names.slice(directory.length) };
  }
  return refusal(
    'UNKNOWN_REVISION',
    `"${oneLine(rev)}" names no commit.`,
    "Give main, a commit's full id, or a tag or branch of a directory at or above the path.",
  );
}

export async function isCommit({ store }: Monorepo, id: Oid): Promise<boolean> {
  return (await store.info([id]))[0]?.type === 'commit';
}

/** The root's commits are not a limited token's to know, so its main is that of the highest directory that it reads. */
async function mainOfTop(repo: Reading, top: RepoPath | undefined, names: ByteString[]): Promise<Place | Refusal> {
  const { head, refs = [] } = top ? await refsOf(repo, top, []) : {};
  const commit = refs.find(({ name }) => name === head)?.id;
  const directory = namesOf(top ?? ROOT);
  if (commit) return { commit, directory, names: names.slice(directory.length) };
  return refusal('NOT_FOUND', `There is no directory ${top}.`, 'A push or a commit there creates it.');
}

async function lookUp(repo: Reading, rev: string, directories: RepoPath[]): Promise<Placed | undefined> {
  const { db, reader } = repo;
  const id = rev.toLowerCase();
  if (isOid(id) && isLimited(reader)) return placeAmong(repo, directories, id);
  if (isOid(id)) return (await findFormerTip(db, directories, id)) ?? { path: ROOT, id };
  const name = toBytes(rev);
  return findNearestRef(db, directories, [name, `refs/tags/${name}`, `refs/heads/${name}`]);
}

const pathOf = (names: ByteString[]): RepoPath => (fromBytes(joinNames(names)) || ROOT) as RepoPath;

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
