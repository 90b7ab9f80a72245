import type { Middleware } from 'koa';
import type { Gateway } from '../auth';
import { Problem } from '../problem';
import { directoryInUrl, followMoves } from '../request';
import { asProblemOfRoom } from '../turns';
import { messageFor, type LfsHandler } from './call';
import { createLock, listLocks, unlock, verifyLocks } from './locks';
import { batch, download, upload } from './objects';

const ENDPOINTS: [method: string, end: RegExp, handle: LfsHandler][] = [
  ['POST', /\/info\/lfs\/objects\/batch$/, batch],
  ['PUT', /\/info\/lfs\/objects\/([0-9a-f]{64})$/, upload],
  ['GET', /\/info\/lfs\/objects\/([0-9a-f]{64})$/, download],
  ['POST', /\/info\/lfs\/locks$/, createLock],
  ['GET', /\/info\/lfs\/locks$/, listLocks],
  ['POST', /\/info\/lfs\/locks\/verify$/, verifyLocks],
  ['POST', /\/info\/lfs\/locks\/(\d{1,15})\/unlock$/, unlock],
];

/** Git LFS, at any directory's URL. Its wire format is git-lfs's own, errors included. */
export function lfs(gateway: Gateway): Middleware {
  return async (ctx, next) => {
    const [, end, handle] = ENDPOINTS.find(([method, end]) => method === ctx.method && end.test(ctx.path)) ?? [];
    const match = end?.exec(ctx.path);
    if (!match || !handle) return next() as Promise<void>;
    let answer: object | undefined;
    try {
      const named = directoryInUrl(ctx.path.slice(0, match.index), gateway.repo.settings.limits);
      const directory = await followMoves(gateway, ctx, named);
      answer = await handle({ ...gateway, ctx, directory, id: match[1] ?? '' });
    } catch (thrown) {
      const error = asProblemOfRoom(ctx, thrown);
      if (!(error instanceof Problem)) throw error;
      ctx.status = error.status;
      if (error.status === 401) ctx.set('WWW-Authenticate', 'Basic realm="Trunkline"');
      answer = { message: messageFor(error.refusal), ...error.more };
    }
    if (answer === undefined) return;
    ctx.body = answer;
    ctx.set({ 'Content-Type': 'application/vnd.git-lfs+json', 'Cache-Control': 'no-store' });
  };
}
