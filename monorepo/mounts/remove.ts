import type { Oid } from '../../core/oid';
import type { RepoPath } from '../../core/paths';
import { printable } from '../../core/text';
import { appendAudit } from '../../db/journal';
import { takeWriteLock } from '../../db/locks';
import { deleteMount } from '../../db/mounts';
import { transaction } from '../../db/pool';
import type { Monorepo } from '../monorepo';

/** Discards a mount's refs, and gives them. Its files stay in the root, as an ordinary directory. */
export function unmount({ db }: Monorepo, path: RepoPath, actor: string): Promise<{ ref: string; id: Oid }[]> {
  return transaction(db, async (tx) => {
    await takeWriteLock(tx);
    const refs = (await deleteMount(tx, path)).map(({ name, id }) => ({ ref: printable(name), id }));
    if (refs.length > 0) await appendAudit(tx, [{ actor, action: 'mount.removed', path, detail: { refs } }]);
    return refs;
  });
}
