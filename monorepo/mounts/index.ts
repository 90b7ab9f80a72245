import type { Oid } from '../../core/oid';
import type { RepoPath } from '../../core/paths';
import type { Refusal } from '../../core/refusal';
import type { ByteString } from '../../core/text';
import type { RefList } from '../../git/refs';
import type { Monorepo } from '../monorepo';
import type { Lander, Landing } from '../queue/round';

export const landMount: Lander<never> = () => Promise.reject(new Error('no mounts yet'));

/** Refuses a candidate root that changes what lies inside a mount, unless the row is that mount's own. */
export function guardMounts(landing: Landing, rootTree: Oid): Promise<Refusal | undefined> {
  void [landing, rootTree];
  return Promise.resolve(undefined);
}

/** The refs of the repository mounted at exactly this path, if there is one. */
export function mountedRefs(repo: Monorepo, path: RepoPath, prefixes?: ByteString[]): Promise<RefList | undefined> {
  void [repo, path, prefixes];
  return Promise.resolve(undefined);
}
