import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Oid } from '../core/oid';
import type { ByteString } from '../core/text';
import type { GitOptions } from './process';
import type { ObjectStore } from './store';

export interface Ref {
  name: ByteString;
  id: Oid;
  /** What an annotated tag points at in the end. */
  peeled?: Oid | null;
}

/** What one URL serves. */
export interface RefList {
  /** The default branch, which may be unborn. */
  head: ByteString;
  refs: Ref[];
}

/** Lends git a throwaway repository that has these refs and the store's objects. */
export function withRefs<T>(
  store: ObjectStore,
  { head, refs }: RefList,
  work: (options: Required<Pick<GitOptions, 'gitDir' | 'env'>>) => Promise<T>,
): Promise<T> {
  return store.withScratch((gitDir) => {
    mkdirSync(join(gitDir, 'refs'));
    writeFileSync(join(gitDir, 'HEAD'), `ref: ${head}\n`, 'latin1');
    writeFileSync(join(gitDir, 'packed-refs'), refs.map(({ name, id }) => `${id} ${name}\n`).join(''), 'latin1');
    return work({ gitDir, env: { GIT_OBJECT_DIRECTORY: store.objectsDir } });
  });
}
