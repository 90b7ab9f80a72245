import { Readable } from 'node:stream';
import type { Context, Middleware } from 'koa';
import { urlPathOf, type RepoPath } from '../../core/paths';
import { isRefusal, refusal, refusalLines } from '../../core/refusal';
import { isLimited } from '../../core/scopes';
import { toBytes } from '../../core/text';
import { advertiseFetch, CAPABILITIES_V2, listRefs, refPrefixes } from '../../git/advertisement';
import { ByteReader } from '../../git/byte-reader';
import { errorPacket, ProtocolError, readSection, sideband } from '../../git/pkt-line';
import { uploadPack } from '../../git/upload-pack';
import { confineFetch, refsFor } from '../../monorepo/scopes/fetch';
import { API_PREFIX } from '../api/router';
import type { Gateway } from '../auth';
import { Problem } from '../problem';
import { closeSignal, directoryInUrl, followMoves, readBody } from '../request';
import { keepTurn, refusalForGit } from '../turns';
import { advertiseForPush, servePush } from './push';

/** `named` is the directory in the URL. It differs from `path` if that directory has moved. */
type Handler = (gateway: Gateway, ctx: Context, path: RepoPath, named: RepoPath) => Promise<void>;

const ENDPOINT = /\/(info\/refs|git-upload-pack|git-receive-pack)$/;
const HANDLERS = new Map<string, Handler>([
  ['GET git-upload-pack', advertiseForFetch],
  ['POST git-upload-pack', serveFetch],
  ['GET git-receive-pack', advertiseForPush],
  ['POST git-receive-pack', servePush],
]);

function protocolProblem(cause: string): Problem {
  return new Problem(refusal('PROTOCOL_ERROR', `This is not Git's smart HTTP: ${cause}.`, 'Use git 2.39 or later.'));
}

/** Git's smart HTTP, at any directory. It goes by the end of the URL, so a directory may have any name, `api` too. */
export function smartHttp(gateway: Gateway): Middleware {
  return async (ctx, next) => {
    const match = ENDPOINT.exec(ctx.path);
    if (!match) return next() as Promise<void>;
    const isDiscovery = match[1] === 'info/refs';
    const service = String(isDiscovery ? ctx.query.service : match[1]);
    const handle = ctx.method === (isDiscovery ? 'GET' : 'POST') && HANDLERS.get(`${ctx.method} ${service}`);
    // A token or a tag may be named like one of Git's endpoints.
    if (!handle && ctx.path.startsWith(`${API_PREFIX}/`)) return next() as Promise<void>;
    ctx.state.speaksGit = true;
    if (!handle) throw protocolProblem('the method or the service is wrong');
    const named = directoryInUrl(ctx.path.slice(0, match.index), gateway.repo.settings.limits);
    ctx.set('Cache-Control', 'no-cache');
    const path = await followMoves(gateway, ctx, named);
    if (isDiscovery && path !== named) return redirect(ctx, path, service);
    ctx.set('Content-Type', `application/x-${service}-${isDiscovery ? 'advertisement' : 'result'}`);
    try {
      await handle(gateway, ctx, path, named);
    } catch (error) {
      throw error instanceof ProtocolError ? protocolProblem(error.message) : error;
    }
  };
}

/**
 * Git follows this, tells its user, and sends its other requests to the new address. But if it first had to ask a
 * credential helper, it says nothing and keeps to the old one, so those requests are served there too.
 */
function redirect(ctx: Context, target: RepoPath, service: string): void {
  // Relative, so that it holds behind a proxy. Temporary, since something else may be made here.
  const top = '../'.repeat(ctx.path.split('/').length - 2);
  ctx.status = 307;
  ctx.set('Location', `${top}${urlPathOf(target).slice(1)}/info/refs?service=${service}`);
}

/** The refs that git needs to build a pack: branches to find shallow boundaries, and tags to send with their commits. */
const REFS_FOR_PACKING = ['refs/heads/', 'refs/tags/'];

function versionOf(ctx: Context): 0 | 2 {
  return ctx.get('Git-Protocol').split(':').includes('version=2') ? 2 : 0;
}

async function advertiseForFetch({ repo, auth, turns }: Gateway, ctx: Context, path: RepoPath): Promise<void> {
  const reader = await auth.requireAt(ctx, 'read', path);
  turns.inFlight.requireRoom();
  const text = versionOf(ctx) === 2 ? CAPABILITIES_V2 : advertiseFetch(await refsFor(repo, reader, path));
  ctx.body = Buffer.from(text, 'latin1');
}

/** Refs are listed from PostgreSQL; the fetch itself is git's work. */
async function serveFetch(gateway: Gateway, ctx: Context, path: RepoPath): Promise<void> {
  const { repo, auth, turns } = gateway;
  ctx.state.isFetching = true;
  const reader = await auth.requireAt(ctx, 'read', path);
  const version = versionOf(ctx);
  const body = await readBody(gateway, ctx);
  const lines = await readSection(new ByteReader(Readable.from([body])), body.length);
  if (version === 2 && lines.includes('command=ls-refs')) {
    const prefixes = refPrefixes(lines);
    const list = await refsFor(repo, reader, path, prefixes.length > 0 ? prefixes : undefined);
    ctx.body = Buffer.from(listRefs(list, lines), 'latin1');
    return;
  }
  ctx.status = 200;
  ctx.respond = false;
  let last = '';
  try {
    await keepTurn(turns.inFlight);
    const list = await refsFor(repo, reader, path, REFS_FOR_PACKING);
    const viewpoint = isLimited(reader) && { ...repo, reader, path, signal: closeSignal(ctx) };
    const allowed = viewpoint ? await confineFetch(viewpoint, body, version) : body;
    const refused = isRefusal(allowed)
      ? allowed
      : await uploadPack(repo.store, list, { body: allowed, lines, version }, ctx.res);
    if (refused) last = errorPacket(refused);
  } catch (error) {
    const reason = refusalForGit(repo, ctx, error);
    // Once the pack has begun, the client reads only side bands.
    last = ctx.headerSent ? sideband(3, toBytes(refusalLines(reason).join('\n'))) : errorPacket(reason);
  }
  ctx.res.end(last, 'latin1');
}
