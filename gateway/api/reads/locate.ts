import { parse } from 'node:querystring';
import type { Context } from 'koa';
import { z } from 'zod';
import type { Oid } from '../../../core/oid';
import { decodeBytes, joinNames, namesToRead } from '../../../core/reads';
import { printable, type ByteString } from '../../../core/text';
import { readCommit } from '../../../git/commit';
import type { TreeEntry } from '../../../git/tree';
import { entryAt } from '../../../git/tree-paths';
import { isCommit, resolveRevision, type Place } from '../../../monorepo/reads/revision';
import { badRequest, notFound, orProblem } from '../../problem';
import type { Call } from '../route';

export const placeQuery = {
  path: z.string().default('/').describe('In the monorepo. Percent-encoded bytes need not be UTF-8.'),
  rev: z.string().min(1).default('main').describe("main, a commit's full id, or a tag at or above the path."),
};

export const shownPath = {
  path: z.string(),
  encodedPath: z.string().optional().describe('For a path that is not UTF-8: its bytes, ready to put in a query.'),
};

export const WRONG_CURSOR = 'takes the "next" of the page before';

type ReadCall = Call<unknown, { rev: string }, unknown>;

export interface Located extends Place {
  /** As it was asked for, from the monorepo's root. Empty for the root itself. */
  path: ByteString;
}

/** The names in a query parameter, byte for byte. */
export function namesIn(ctx: Context, key: string): ByteString[] {
  const query = parse(ctx.querystring, '&', '=', { decodeURIComponent: decodeBytes });
  return orProblem(namesToRead(String(query[key] ?? '')));
}

/** `pinned` is the commit in a cursor: later pages are read from it, however main has moved. */
export async function locate({ repo, ctx, query }: ReadCall, pinned?: Oid): Promise<Located> {
  const names = namesIn(ctx, 'path');
  const place = orProblem(await resolveRevision(repo, query.rev, names));
  if (pinned !== undefined && !(await isCommit(repo, pinned))) throw badRequest(`cursor: ${WRONG_CURSOR}.`);
  return { ...place, commit: pinned ?? place.commit, path: joinNames(names) };
}

export async function requireEntry(
  { repo: { store } }: ReadCall,
  { commit, names, path }: Located,
): Promise<TreeEntry> {
  const entry = await entryAt(store, (await readCommit(store, commit)).tree, names);
  if (entry) return entry;
  throw notFound(`There is no ${printable(path)} in commit ${commit}.`, 'List its directory: GET /api/v1/tree?path=');
}
