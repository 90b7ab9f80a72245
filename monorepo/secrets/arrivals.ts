import { ZERO, type Oid } from '../../core/oid';
import type { RepoPath } from '../../core/paths';
import type { RefCommand } from '../../core/push';
import { parseCommit } from '../../git/commit';
import { readBody, targetOfTag } from '../../git/object';
import type { Quarantine } from '../../git/quarantine';
import { breathe } from '../../runtime/breathe';

/** Who offers which commits to which directory. */
export interface Offer {
  path: RepoPath;
  requester: string;
  commands: RefCommand[];
}

export interface Arrivals {
  /** Children first. */
  commits: Oid[];
  tags: Oid[];
  /** The trees and blobs that are tagged themselves, as a mount allows. */
  contents: { id: Oid; type: 'tree' | 'blob' }[];
  /** The commits at which they end: those that were stored before, and those that the walk was told to stop at. */
  ends: Oid[];
  merges: number;
}

/** The commits and tags that lead from the commands' new ids through the pack. */
export async function walkArrivals(
  objects: Quarantine,
  commands: RefCommand[],
  stops: ReadonlySet<Oid> = new Set(),
): Promise<Arrivals> {
  const found: Arrivals = { commits: [], tags: [], contents: [], ends: [], merges: 0 };
  const reached = new Set(commands.map(({ newId }) => newId).filter((id) => id !== ZERO));
  for (const id of reached) {
    await breathe();
    // What is missing is refused later, with a better reason.
    const type = (await objects.info(id))?.type;
    if (type === 'commit' && (stops.has(id) || !objects.has(id))) {
      found.ends.push(id);
    } else if (type === 'commit') {
      const { parents } = parseCommit(await readBody(objects, id, type));
      found.commits.push(id);
      if (parents.length > 1) found.merges++;
      for (const parent of parents) reached.add(parent);
    } else if (type === 'tag') {
      found.tags.push(id);
      reached.add(targetOfTag(await readBody(objects, id, type)));
    } else if (type) {
      found.contents.push({ id, type });
    }
  }
  return found;
}
