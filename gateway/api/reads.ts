import { parse } from 'node:querystring';
import type { READS_API } from '../../core/api/reads';
import { decodeBytes, namesToRead } from '../../core/reads';
import type { ByteString } from '../../core/text';
import { readBody } from '../../git/object';
import { findBlob, listDirectory, readLog, searchFiles } from '../../monorepo/reads/browse';
import { orProblem } from '../problem';
import { keepTurn } from '../turns';
import { INERT, streamAnswer } from './answers';
import type { Call, Handlers } from './router';

/** Up to this size a blob is read whole, which starts no process. */
const SMALL_BYTES = 256 * 1024;

/** The names in a query parameter, byte for byte: Koa's own decoding loses those that are not UTF-8. */
function namesIn({ ctx }: Call, key = 'path'): ByteString[] {
  const query = parse(ctx.querystring, '&', '=', { decodeURIComponent: decodeBytes });
  return orProblem(namesToRead(String(query[key] ?? '')));
}

export const readsHandlers: Handlers<typeof READS_API> = {
  'GET /tree': async (call) => orProblem(await listDirectory(call.repo, namesIn(call), call.query)),
  async 'GET /blob'(call) {
    const { ctx, repo, query } = call;
    const { id, size, commit } = orProblem(await findBlob(repo, namesIn(call), query.rev));
    ctx.set({ ...INERT, ETag: `"${id}"`, 'Cache-Control': 'private, no-cache', 'Trunkline-Commit': commit });
    if (ctx.fresh) {
      ctx.status = 304;
      return;
    }
    if (size <= SMALL_BYTES) return readBody(repo.store, id, 'blob');
    ctx.length = size;
    if (ctx.method !== 'HEAD') await streamAnswer(call, ['cat-file', 'blob', id]);
  },
  async 'GET /log'(call) {
    await keepTurn(call.turns.inFlight);
    return orProblem(await readLog(call.repo, namesIn(call), call.query, call.signal));
  },
  'GET /files': (call) => searchFiles(call.repo, namesIn(call, 'prefix'), call.query),
};
