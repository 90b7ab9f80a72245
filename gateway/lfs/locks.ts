import { z } from 'zod';
import { deny } from '../../core/access';
import { parseFilePath, ROOT, type RepoPath } from '../../core/paths';
import { refusal } from '../../core/refusal';
import { appendAudit } from '../../db/journal';
import { deleteLfsLock, findLfsLocks, takeLfsLock, type LfsLock, type LockSearch } from '../../db/lfs';
import { transaction } from '../../db/pool';
import { pageOf, type Page } from '../api/route';
import { badRequest, notFound, orProblem, Problem } from '../problem';
import { readJson } from '../request';
import { parsed, requireWriter, type LfsCall } from './call';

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
  const { ctx, repo, auth } = call;
  const requester = await auth.require(ctx, ['push']);
  const body = parsed(z.object({ path: z.string() }), await readJson(ctx, repo.settings.limits));
  const path = fileIn(call, body.path);
  orProblem(deny(requester, 'push', path));
  const taken = await takeLfsLock(repo.db, path, requester.name);
  const answer = { lock: describe(call, taken) };
  if (!taken.isNew) {
    const reason = refusal('LFS_LOCKED', `${path} is locked by ${taken.owner}.`, 'To see all locks: git lfs locks');
    throw new Problem(reason, answer);
  }
  ctx.status = 201;
  return answer;
}

export async function listLocks(call: LfsCall): Promise<object> {
  await call.auth.require(call.ctx, 'read');
  const { path, id, ...page } = parsed(search, call.ctx.query);
  const { items, next } = await pageOfLocks(call, page, {
    path: path ? fileIn(call, path) : undefined,
    id: id || undefined,
  });
  return { locks: items.map((lock) => describe(call, lock)), next_cursor: next ?? undefined };
}

/** git-lfs asks before each push, and stops one that changes a file among `theirs`. */
export async function verifyLocks(call: LfsCall): Promise<object> {
  const { name } = await requireWriter(call);
  const { items, next } = await pageOfLocks(call, parsed(paging, await readJson(call.ctx, call.repo.settings.limits)));
  const held = (byRequester: boolean): object[] =>
    items.filter(({ owner }) => (owner === name) === byRequester).map((lock) => describe(call, lock));
  return { ours: held(true), theirs: held(false), next_cursor: next ?? undefined };
}

export async function unlock(call: LfsCall): Promise<object> {
  const { ctx, repo, auth, directory } = call;
  const requester = await auth.require(ctx, ['push']);
  const { force } = parsed(z.object({ force: z.boolean().nullish() }), await readJson(ctx, repo.settings.limits));
  const [lock] = await findLfsLocks(repo.db, { directory, id: Number(call.id), limit: 1 });
  if (!lock) throw notFound(`There is no lock ${call.id} in ${directory}.`, 'To see all locks: git lfs locks');
  const { path, owner } = lock;
  const isTheirs = owner !== requester.name;
  if (isTheirs && !force) {
    const hint = 'An admin can break the lock: git lfs unlock --force FILE';
    throw new Problem(refusal('LFS_LOCKED', `${path} is locked by ${owner}.`, hint)).overrideStatus(403);
  }
  if (isTheirs) orProblem(deny(requester, 'admin', path));
  await transaction(repo.db, async (tx) => {
    const broken = (await deleteLfsLock(tx, lock.id)) && isTheirs;
    if (broken) await appendAudit(tx, [{ actor: requester.name, action: 'lfs-lock.broken', path, detail: { owner } }]);
  });
  return { lock: describe(call, lock) };
}
