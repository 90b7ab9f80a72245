// A pointer gives its LFS object to whoever reads it. So a limited token may commit only one that it could follow already.
import { LONGEST_POINTER_BYTES, pointedOids, pointerTo, type LfsObject } from '../../core/lfs';
import type { Oid } from '../../core/oid';
import { refusal, type Refusal } from '../../core/refusal';
import type { ByteString } from '../../core/text';
import { findIndexedBlobs, findPlacedLfs, placeLfs } from '../../db/scopes';
import type { Sides } from '../../git/merge-trees';
import { idOf, type Drafts, type GitObject } from '../../git/object';
import type { ObjectStore } from '../../git/store';
import { kindOf } from '../../git/tree';
import { changedFiles } from '../../git/tree-paths';
import { strikeReachable, type Viewpoint } from './sight';

/** A blob that points at an LFS object. */
export interface Pointer {
  blob: Oid;
  oid: string;
}

export function lfsMissing(oid: string): Refusal {
  const hint = 'Upload it from a clone that has it: git lfs push --all origin';
  return refusal('LFS_OBJECT_MISSING', `LFS object ${oid} was never uploaded.`, hint);
}

export function pointersIn(blob: Oid, { type, body }: GitObject): Pointer[] {
  const mayPoint = type === 'blob' && body.length <= LONGEST_POINTER_BYTES + 1;
  return mayPoint ? pointedOids(body.toString('latin1')).map((oid) => ({ blob, oid })) : [];
}

/** The pointer as git-lfs writes it. */
export function pointerOf(object: LfsObject): Pointer {
  return { blob: idOf({ type: 'blob', body: Buffer.from(pointerTo(object)) }), oid: object.oid };
}

/** Those of these pointers that the database does not show the token to have. It starts no process. */
export async function findUnrecorded({ db, reader }: Viewpoint, pointers: Pointer[]): Promise<Pointer[]> {
  if (pointers.length === 0) return [];
  const found = await Promise.all([
    findPlacedLfs(
      db,
      reader,
      pointers.map(({ oid }) => oid),
    ),
    findIndexedBlobs(
      db,
      reader,
      pointers.map(({ blob }) => blob),
    ),
  ]);
  const known = new Set(found.flat());
  return pointers.filter(({ oid, blob }) => !known.has(oid) && !known.has(blob));
}

/** Those of these pointers that the token may not follow. What a walk finds is noted, so that it is not needed twice. */
export async function findUnreadable(viewpoint: Viewpoint, pointers: Pointer[]): Promise<Pointer[]> {
  const unrecorded = await findUnrecorded(viewpoint, pointers);
  const unseen = new Set(unrecorded.map(({ blob }) => blob));
  await strikeReachable(viewpoint, unseen, 'objects');
  const found = unrecorded.filter(({ blob }) => !unseen.has(blob)).map(({ oid }) => oid);
  if (found.length > 0) await placeLfs(viewpoint.db, viewpoint.path, found);
  return unrecorded.filter(({ blob }) => unseen.has(blob));
}

export async function denyPointers(viewpoint: Viewpoint, pointers: Pointer[]): Promise<Refusal | undefined> {
  const [unreadable] = await findUnreadable(viewpoint, pointers);
  return unreadable && lfsMissing(unreadable.oid);
}

/** The files of a merged tree that are pointers, and that no side had. Nobody has shown a right to those. */
export async function findMadePointers(
  store: ObjectStore,
  drafts: Drafts,
  sides: Sides,
  tree: Oid,
): Promise<ByteString[]> {
  const made: { path: ByteString; id: Oid }[] = [];
  for await (const file of changedFiles(drafts, sides.ours, tree)) {
    if (file.after) made.push({ path: file.path.slice(1), id: file.after.id });
  }
  const had = new Set<Oid | undefined>();
  for (const side of made.length > 0 ? [sides.theirs, sides.ours] : []) {
    for await (const { before, after } of changedFiles(drafts, sides.base, side)) {
      for (const entry of [before, after]) if (entry && kindOf(entry) !== 'submodule') had.add(entry.id);
    }
  }
  const pointers: ByteString[] = [];
  for (const { path, id } of made.filter((file) => !had.has(file.id))) {
    // Git writes no object that the store has already.
    const size = drafts.objects.get(id)?.body.length ?? (await store.info([id]))[0]?.size ?? Infinity;
    const object = size <= LONGEST_POINTER_BYTES + 1 && (await drafts.read(id));
    if (object && pointersIn(id, object).length > 0) pointers.push(path);
  }
  return pointers;
}
