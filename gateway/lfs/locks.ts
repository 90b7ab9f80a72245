import { z } from 'zod';
import { deny } from '../../core/access';
import { pageOf, type Page } from '../../core/api/contract';
import { parseFilePath, ROOT, type RepoPath } from '../../core/paths';
import { isRefusal } from '../../core/refusal';
import { findLfsLocks, takeLfsLock, type LfsLock, type LockSearch } from '../../db/lfs';
import { lockedBy, releaseLock } from '../../monorepo/lfs/locks';
import { badRequest, orProblem, Problem } from '../problem';
import { readJson } from '../request';
import { parsedLfs, requireWriter, type LfsCall } from './call';

const LARGEST_PAGE = 1000;

const number = z.coerce.number().int().min(0).optional();
const paging = z.object({ cursor: number, limit: number });
const search = paging.extend({ path: z.string().optional(), id: number });

/** A client names files from the top of its own clone. */
function fileIn({ repo, directory }: LfsCall, relative: string): RepoPath {
  const path = orProblem(parseFilePath(`${directory}/${relative}`, repo.settings.limits));
  if (path === directory) throw badRequest('A lock needs the path of a file.', 'git lfs lock FILE');
  return path;
}

function describe({ directory }: LfsCall, { id, path, owner, lockedAt }: LfsLock): object {
  return {
    id: String(id),
    path: path.slice(directory === ROOT ? 1 : directory.length + 1),
    owner: { name: owner },
    locked_at: lockedAt.toISOString().replace(/\.\d+/, ''),
  };
}

async function pageOfLocks(
  { repo, directory }: LfsCall,
  { cursor, limit: asked }: z.output<typeof paging>,
  filter: Pick<LockSearch, 'path' | 'id'> = {},
): Promise<Page<LfsLock>> {
  const limit = Math.min(asked || LARGEST_PAGE, LARGEST_PAGE);
  const locks = await findLfsLocks(repo.db, { directory, ...filter, after: cursor, limit: limit + 1 });
  return pageOf(locks, limit, ({ id }) => id);
}

export async function createLock(call: LfsCall): Promise<object> {
  const { ctx, repo, auth, directory } = call;
  const requester = await auth.requireAt(ctx, ['push'], directory);
  const body = parsedLfs(z.object({ path: z.string() }), await readJson(call, ctx));
  const path = fileIn(call, body.path);
  orProblem(deny(requester, 'push', path));
  const taken = await takeLfsLock(repo.db, path, requester.name);
  const answer = { lock: describe(call, taken) };
  if (!taken.isNew) throw new Problem(lockedBy(taken), answer);
  ctx.status = 201;
  return answer;
}

export async function listLocks(call: LfsCall): Promise<object> {
  await call.auth.requireAt(call.ctx, 'read', call.directory);
  const { path, id, ...page } = parsedLfs(search, call.ctx.query);
  const { items, next } = await pageOfLocks(call, page, {
    path: path ? fileIn(call, path) : undefined,
    id: id || undefined,
  });
  return { locks: items.map((lock) => describe(call, lock)), next_cursor: next ?? undefined };
}

/** git-lfs asks before each push, and stops one that changes a file among `theirs`. */
export async function verifyLocks(call: LfsCall): Promise<object> {
  const { name } = await requireWriter(call);
  const { items, next } = await pageOfLocks(call, parsedLfs(paging, await readJson(call, call.ctx)));
  const held = (byRequester: boolean): object[] =>
    items.filter(({ owner }) => (owner === name) === byRequester).map((lock) => describe(call, lock));
  return { ours: held(true), theirs: held(false), next_cursor: next ?? undefined };
}

export async function unlock(call: LfsCall): Promise<object> {
  const { ctx, repo, auth, directory } = call;
  const requester = await auth.requireAt(ctx, ['push'], directory);
  const { force } = parsedLfs(z.object({ force: z.boolean().nullish() }), await readJson(call, ctx));
  const lock = await releaseLock(repo, requester, { directory, id: Number(call.id), force: force ?? false });
  // An exception to the catalogue: Git LFS's API has 403 for releasing another's lock, and 409 for taking it.
  if (isRefusal(lock) && lock.code === 'LFS_LOCKED') throw new Problem(lock).overrideStatus(403);
  return { lock: describe(call, orProblem(lock)) };
}
