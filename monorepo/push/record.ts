import type { RepoPath } from '../../core/paths';
import type { RefCommand } from '../../core/push';
import type { Refusal } from '../../core/refusal';
import type { Db } from '../../db/sql';
import type { Monorepo } from '../monorepo';
import { recordOperation, type Recorded } from '../operations/record';
import { pushIdentity } from '../operations/requests';
import { landingStands } from './check';

/** A push that moves a directory's main by itself, with no proposal. */
export interface DirectPush {
  kind: 'push' | 'import';
  path: RepoPath;
  requester: string;
  command: RefCommand;
  fence?: number;
  merge?: true;
}

/** `db` holds off GC, and the pack is stored. */
export function recordPush(repo: Monorepo, db: Db, push: DirectPush): Promise<Recorded | Refusal> {
  const { kind, path, requester, command, fence, merge } = push;
  const { oldId, newId } = command;
  const request = kind === 'push' ? { oldId, newId, fence } : { tip: newId, fence, merge };
  const operation = { ...pushIdentity(repo, requester, kind, path, oldId, newId), path, request, pushedCommit: newId };
  const { waitSeconds } = repo.settings.limits;
  return recordOperation(db, operation, { waitSeconds, stands: (finished) => landingStands(repo, db, finished) });
}
