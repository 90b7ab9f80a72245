// All objects share one store, so an id proves nothing. A limited token may name only what it could have been sent.
import { EMPTY_TREE, type Oid } from '../../core/oid';
import type { RepoPath } from '../../core/paths';
import { isLimited, readsAll, type Reader } from '../../core/scopes';
import { readsCandidate } from '../../core/veil';
import { findRefs, type Placed } from '../../db/refs';
import {
  findLiveRunsAt,
  findMain,
  findPlaced,
  findReadProposals,
  findRunsOf,
  findUnnamedCommits,
  type RunCommit,
} from '../../db/scopes';
import type { Db } from '../../db/sql';
import type { Ref } from '../../git/refs';
import { gitLines } from '../../git/storage/stream';
import type { ObjectStore } from '../../git/store';
import type { Monorepo } from '../monorepo';

/** The monorepo, and who is reading it. */
export interface Reading extends Monorepo {
  reader: Reader;
}

/** A limited token, at a directory that it reads. */
export interface Viewpoint {
  db: Db;
  store: ObjectStore;
  reader: Reader;
  path: RepoPath;
  signal?: AbortSignal;
}

/** Whether the ids can be anything else than commits, which takes a much longer walk. */
export type Sought = 'commits' | 'objects';

const MERGE_REF = /^refs\/proposals\/(\d{1,15})\/merge$/;

/** Leaves out the merge refs of proposals elsewhere, and those whose trees hold other directories too. */
export async function readableRefs(db: Db, reader: Reader, refs: Ref[]): Promise<Ref[]> {
  if (!isLimited(reader)) return refs;
  const ids = refs.flatMap(({ name }) => MERGE_REF.exec(name)?.[1] ?? []).map(Number);
  const proposals = ids.length > 0 ? await findReadProposals(db, reader, ids) : [];
  const candidates = proposals.flatMap((proposal) => proposal.candidates);
  const shown = new Set(candidates.filter((one) => readsCandidate(reader, one)).map(({ commit }) => commit));
  return refs.filter(({ name, id }) => !MERGE_REF.test(name) || shown.has(id));
}

/** Those of these ids that the token may not name here. It cannot tell a hidden object from one that does not exist. */
export async function findUnseen(viewpoint: Viewpoint, ids: Iterable<Oid>, sought: Sought): Promise<Set<Oid>> {
  const { db, reader } = viewpoint;
  const unseen = new Set(ids);
  if (sought === 'objects') unseen.delete(EMPTY_TREE);
  if (unseen.size === 0) return unseen;
  // Nearly every request ends here, with no process.
  const [placed, runs] = await Promise.all([findPlaced(db, reader, [...unseen]), findRunsOf(db, [...unseen])]);
  for (const id of [...placed.map((one) => one.id), ...readableCommits(reader, runs)]) unseen.delete(id);
  await strikeReachable(viewpoint, unseen, sought);
  return unseen;
}

/** The first of these directories whose history has the commit. */
export async function placeAmong(repo: Reading, directories: RepoPath[], id: Oid): Promise<Placed | undefined> {
  const placed = (await findPlaced(repo.db, repo.reader, [id])).find(({ path }) => directories.includes(path));
  for (const path of placed ? [] : directories) {
    const unseen = new Set([id]);
    await strikeReachable({ ...repo, path }, unseen, 'commits');
    if (unseen.size === 0) return { path, id };
  }
  return placed;
}

/** Removes from `unseen` what the directory's own history holds. */
export async function strikeReachable(viewpoint: Viewpoint, unseen: Set<Oid>, sought: Sought): Promise<void> {
  const { db, reader, path } = viewpoint;
  if (unseen.size === 0) return;
  const [main, refs] = await Promise.all([findMain(db, path), findRefs(db, path)]);
  const tips = [...main, ...(await readableRefs(db, reader, refs)).map(({ id }) => id)];
  for (const id of tips) unseen.delete(id);
  await walk(viewpoint, tips, [], unseen, sought);
  if (unseen.size === 0) return;
  const [unnamed, runs] = await Promise.all([findUnnamedCommits(db, path), findLiveRunsAt(db, path)]);
  await walk(viewpoint, [...unnamed, ...readableCommits(reader, runs)], tips, unseen, sought);
}

function readableCommits(reader: Reader, runs: RunCommit[]): Oid[] {
  return runs.filter(({ footprint }) => readsAll(reader, footprint)).map(({ commit }) => commit);
}

/** Walks from what the token may see, newest first, so git never opens a hidden object. It stops once all is found. */
async function walk(
  { store, signal }: Viewpoint,
  from: Oid[],
  walked: Oid[],
  unseen: Set<Oid>,
  sought: Sought,
): Promise<void> {
  if (unseen.size === 0 || from.length === 0) return;
  const objects = ['--objects', '--in-commit-order', '--no-object-names', '--missing=allow-any'];
  // GC may have taken the commits of a closed proposal.
  const args = ['rev-list', '--ignore-missing', ...(sought === 'objects' ? objects : []), '--stdin'];
  const revisions = [...from, ...walked.map((id) => `^${id}`)];
  const strike = async (): Promise<void> => {
    for await (const id of gitLines(args, { gitDir: store.gitDir, signal }, revisions)) {
      if (unseen.delete(id) && unseen.size === 0) return;
    }
  };
  await store.lanes.reads.run(strike, { signal });
}
