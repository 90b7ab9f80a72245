import type { Context, Middleware } from 'koa';
import type { RepoPath } from '../../core/paths';
import { refusal } from '../../core/refusal';
import { TruncatedError } from '../../git/byte-reader';
import { ProtocolError } from '../../git/pkt-line';
import { hasCode, messageOf } from '../../runtime/files';
import type { Gateway } from '../auth';
import { Problem } from '../problem';
import { directoryInUrl } from '../request';
import { advertiseForFetch, serveFetch } from './fetch';
import { advertiseForPush, servePush } from './push';

type Handler = (gateway: Gateway, ctx: Context, path: RepoPath) => Promise<void>;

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
    ctx.state.speaksGit = true;
    const isDiscovery = match[1] === 'info/refs';
    const service = String(isDiscovery ? ctx.query.service : match[1]);
    const handle = ctx.method === (isDiscovery ? 'GET' : 'POST') && HANDLERS.get(`${ctx.method} ${service}`);
    if (!handle) throw protocolProblem('the method or the service is wrong');
    const path = directoryInUrl(ctx.path.slice(0, match.index), gateway.repo.settings.limits);
    ctx.set('Cache-Control', 'no-cache');
    ctx.set('Content-Type', `application/x-${service}-${isDiscovery ? 'advertisement' : 'result'}`);
    try {
      await handle(gateway, ctx, path);
    } catch (error) {
      const isGarbled = error instanceof TruncatedError || hasCode(error, 'Z_DATA_ERROR', 'Z_BUF_ERROR');
      throw isGarbled || error instanceof ProtocolError ? protocolProblem(messageOf(error)) : error;
    }
  };
}
