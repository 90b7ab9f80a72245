import type { Change } from '../../core/contracts/queue';
import { EMPTY_TREE, type Oid } from '../../core/oid';
import type { Refusal } from '../../core/refusal';
import { oneLine } from '../../core/text';
import { findImportSource } from '../../db/imports';
import type { Operation } from '../../db/operations';
import { readCommit } from '../../git/commit';
import type { ObjectStore } from '../../git/store';
import type { Monorepo } from '../monorepo';
import { missingObject, surveyOffer } from '../push/survey';

export interface ImportRequest {
  tip: Oid;
  /** The fencing token of a lease. */
  fence?: number;
}

export interface ImportChange extends Change, ImportRequest {
  type: 'import';
  /** The source commit of the last import here, if the tip descends from it. */
  continues?: Oid;
}

/** B0 for an import. */
export async function checkImport(
  { db, store }: Monorepo,
  { path, request: { tip, fence } }: Operation<ImportRequest>,
  signal: AbortSignal,
): Promise<ImportChange | Refusal> {
  if ((await store.info([tip]))[0]?.type !== 'commit') return missingObject(`commit ${tip} is missing`);
  const last = await findImportSource(db, path);
  const descends = last && (await store.tryGit(['merge-base', '--is-ancestor', last, tip], { signal })).exitCode === 0;
  const continues = descends ? last : undefined;
  const before = continues ? (await readCommit(store, continues)).tree : EMPTY_TREE;
  const after = (await readCommit(store, tip)).tree;
  const refused =
    (await surveyOffer(store, { path, before, after, anySymlink: true })) ??
    (await checkConnected(store, [tip], continues ? [continues] : [], signal));
  return refused ?? { type: 'import', tip, fence, continues };
}

/** Has git walk all that the tips reach, short of commits that are known to be whole. */
export async function checkConnected(
  store: ObjectStore,
  tips: Oid[],
  whole: Oid[],
  signal: AbortSignal,
): Promise<Refusal | undefined> {
  const revisions = [...tips, ...whole.map((id) => `^${id}`)].join('\n');
  const { exitCode, stderr } = await store.tryGit(
    ['rev-list', '--objects', '--quiet', '--stdin'],
    { signal },
    revisions,
  );
  if (exitCode < 0) throw new Error(`git rev-list was stopped: ${stderr}`);
  return exitCode === 0 ? undefined : missingObject(oneLine(stderr));
}
