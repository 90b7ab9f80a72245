import type { Oid } from '../../core/oid';
import type { RepoPath } from '../../core/paths';
import { fromBytes } from '../../core/text';
import type { StoredRef } from '../../db/refs';
import { readBody, type ObjectReader } from '../../git/object';

export const TAG_PREFIX = 'refs/tags/';

export interface Tag {
  path: RepoPath;
  name: string;
  /** The tag object, or for a lightweight tag the commit. */
  id: Oid;
  commit: Oid;
  annotated: boolean;
  tagger?: string;
  message?: string;
}

export async function describeTag(
  objects: ObjectReader,
  path: RepoPath,
  { name, id, peeled }: StoredRef,
): Promise<Tag> {
  const tag = {
    path,
    name: fromBytes(name.slice(TAG_PREFIX.length)),
    id,
    commit: peeled ?? id,
    annotated: Boolean(peeled),
  };
  if (!peeled) return tag;
  const [headers = '', ...paragraphs] = (await readBody(objects, id, 'tag')).toString().split('\n\n');
  return { ...tag, tagger: /^tagger (.*>)/m.exec(headers)?.[1], message: paragraphs.join('\n\n').trimEnd() };
}
