import type { RepoPath } from '../../core/paths';
import { refusal, type Refusal } from '../../core/refusal';
import type { Reader } from '../../core/scopes';
import type { ByteString } from '../../core/text';
import { encodeFetch, idsIn, parseFetch } from '../../git/fetch-request';
import type { RefList } from '../../git/refs';
import type { Monorepo } from '../monorepo';
import { refsOf } from '../views/refs';
import { findUnseen, readableRefs, type Viewpoint } from './sight';

/** What a directory's URL serves to this token. */
export async function refsFor(
  repo: Monorepo,
  reader: Reader,
  path: RepoPath,
  prefixes?: ByteString[],
): Promise<RefList> {
  const { head, refs } = await refsOf(repo, path, prefixes);
  return { head, refs: await readableRefs(repo.db, reader, refs) };
}

/** A limited token's fetch, as git may be given it. It is refused if it wants what the token may not name. */
export async function confineFetch(viewpoint: Viewpoint, body: Buffer, version: 0 | 2): Promise<Buffer | Refusal> {
  const { store, path } = viewpoint;
  const lines = parseFetch(body);
  const [wants, claims] = [idsIn(lines, 'want'), idsIn(lines, 'have', 'shallow')];
  const isOneCommit = wants.length === 1 && (await store.info(wants))[0]?.type === 'commit';
  const [hidden] = await findUnseen(viewpoint, wants, isOneCommit ? 'commits' : 'objects');
  if (hidden) return refusal('FETCH_REFUSED', `${path} has no object ${hidden}.`, 'To see its refs: git ls-remote');

  // Most claims are of the client's own new commits, which are not worth a walk.
  const infos = await store.info(claims);
  const ignored = await findUnseen(
    viewpoint,
    claims.filter((_, index) => infos[index]?.type === 'commit'),
    'commits',
  );
  for (const [index, id] of claims.entries()) if (infos[index]?.type !== 'commit') ignored.add(id);
  return encodeFetch(lines, ignored, version);
}
