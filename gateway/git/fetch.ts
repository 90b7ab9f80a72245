import { Readable } from 'node:stream';
import type { Context } from 'koa';
import type { RepoPath } from '../../core/paths';
import { advertiseFetch, CAPABILITIES_V2, listRefs, refPrefixes } from '../../git/advertisement';
import { ByteReader } from '../../git/byte-reader';
import { readSection } from '../../git/pkt-line';
import { uploadPack } from '../../git/upload-pack';
import { refsOf } from '../../monorepo/views/refs';
import type { Gateway } from '../auth';
import { readBody } from '../request';

/** The refs that git needs to build a pack: branches to find shallow boundaries, and tags to send with their commits. */
const REFS_FOR_PACKING = ['refs/heads/', 'refs/tags/'];

function versionOf(ctx: Context): 0 | 2 {
  return ctx.get('Git-Protocol').split(':').includes('version=2') ? 2 : 0;
}

export async function advertiseForFetch({ repo, auth }: Gateway, ctx: Context, path: RepoPath): Promise<void> {
  await auth.require(ctx, 'read');
  ctx.body = Buffer.from(versionOf(ctx) === 2 ? CAPABILITIES_V2 : advertiseFetch(await refsOf(repo, path)), 'latin1');
}

/** Refs are listed from PostgreSQL; the fetch itself is git's work. */
export async function serveFetch({ repo, auth }: Gateway, ctx: Context, path: RepoPath): Promise<void> {
  await auth.require(ctx, 'read');
  const version = versionOf(ctx);
  const body = await readBody(ctx, repo.settings.limits);
  const lines = await readSection(new ByteReader(Readable.from([body])), body.length);
  if (version === 2 && lines.includes('command=ls-refs')) {
    const prefixes = refPrefixes(lines);
    const list = await refsOf(repo, path, prefixes.length > 0 ? prefixes : undefined);
    ctx.body = Buffer.from(listRefs(list, lines), 'latin1');
    return;
  }
  const list = await refsOf(repo, path, REFS_FOR_PACKING);
  ctx.status = 200;
  ctx.respond = false;
  await uploadPack(repo.store, list, { body, version }, ctx.res);
  ctx.res.end();
}
