import type { RefUpdate } from './mounts';
import { refusal } from './refusal';
import type { ByteString } from './text';

/** The topic of the proposal that catches up with a source. No push can give a topic with a % in it. */
export const IMPORT_TOPIC = '%import';

/** The gateway answers this verdict by proposing the source's tip. */
export const BOTH_MOVED = refusal(
  'IMPORT_DIVERGED',
  'The directory has changed since it was last imported, so the source has to be merged.',
  'Run the import again, and it proposes that merge.',
);

/** An import's other refs are pushed to `refs/import/heads/` and `refs/import/tags/`. */
export const IMPORTED_REFS = 'refs/import/';

/** The name that such a ref is to have. Undefined for any other ref. */
export function importedName(ref: ByteString): ByteString | undefined {
  return /^refs\/import\/(heads|tags)\/./s.test(ref) ? `refs/${ref.slice(IMPORTED_REFS.length)}` : undefined;
}

/** The request to import tags and branches. Its check fills in the old ids and the optional fields. */
export interface ImportedRefs {
  updates: RefUpdate[];
  /** Why some branches cannot be taken. */
  left?: Record<ByteString, string>;
  /** For each tag that names no landed commit: the new protected branches that have its commit. */
  needs?: Record<ByteString, ByteString[]>;
}

export interface LeftRef {
  ref: string;
  reason: string;
}

export const BRANCHES_OFF = 'No policy turns branches on there. Set one with `branches: {}`, and import again.';
