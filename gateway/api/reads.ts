import { parse } from 'node:querystring';
import type { READS_API } from '../../core/api/reads';
import { namesOf } from '../../core/paths';
import { decodeBytes, denyNames, namesToRead, readableFrom } from '../../core/reads';
import type { ByteString } from '../../core/text';
import { readBody } from '../../git/object';
import { readProposalDiff } from '../../monorepo/proposals/diff';
import { findBlob, listDirectory, readLog, searchFiles, SMALL_BLOB_BYTES } from '../../monorepo/reads/browse';
import { readDiff, showCommit } from '../../monorepo/reads/changes';
import { readBlame, readLines } from '../../monorepo/reads/lines';
import { searchText } from '../../monorepo/reads/search';
import { orProblem } from '../problem';
import { keepTurn } from '../turns';
import { INERT, streamAnswer } from './answers';
import { requireProposal } from './proposals';
import type { Call, Handlers } from './router';

/** The names in a query parameter, byte for byte: Koa's own decoding loses those that are not UTF-8. */
function namesIn({ ctx }: Call, key = 'path'): ByteString[] {
  const query = parse(ctx.querystring, '&', '=', { decodeURIComponent: decodeBytes });
  return orProblem(namesToRead(String(query[key] ?? '')));
}

/** The same for a path that only narrows the answer, and so may lie above what the token reads. */
function namesAround(call: Call, key?: string): ByteString[] {
  const names = namesIn(call, key);
  if (readableFrom(call.requester, names).length === 0) orProblem(denyNames(call.requester, names));
  return names;
}

export const readsHandlers: Handlers<typeof READS_API> = {
  'GET /tree': async (call) => orProblem(await listDirectory(call.repo, namesIn(call), call.query)),
  async 'GET /blob'(call) {
    const { ctx, repo, query } = call;
    const names = namesIn(call);
    const { id, size, commit } = orProblem(await findBlob(repo, names, query));
    if (query.lines) {
      if (size > SMALL_BLOB_BYTES) await keepTurn(call.turns.inFlight);
      const { bytes, total } = orProblem(await readLines(repo, names, { id, size }, query.lines, call.signal));
      ctx.set({ ...INERT, 'Trunkline-Commit': commit, 'Trunkline-Lines': String(total) });
      return bytes;
    }
    ctx.set({ ...INERT, ETag: `"${id}"`, 'Cache-Control': 'private, no-cache', 'Trunkline-Commit': commit });
    if (ctx.fresh) {
      ctx.status = 304;
      return;
    }
    if (size <= SMALL_BLOB_BYTES) return readBody(repo.store, id, 'blob');
    ctx.length = size;
    if (ctx.method !== 'HEAD') await streamAnswer(call, ['cat-file', 'blob', id]);
  },
  async 'GET /log'(call) {
    await keepTurn(call.turns.inFlight);
    return orProblem(await readLog(call.repo, namesIn(call), call.query, call.signal));
  },
  async 'GET /search'(call) {
    await keepTurn(call.turns.inFlight);
    return orProblem(await searchText(call.repo, namesIn(call), call.query, call.signal));
  },
  async 'GET /blame'(call) {
    await keepTurn(call.turns.inFlight);
    return orProblem(await readBlame(call.repo, namesIn(call), call.query, call.signal));
  },
  async 'GET /diff'(call) {
    const { repo, query, signal } = call;
    await keepTurn(call.turns.inFlight);
    if (query.proposal === undefined) return orProblem(await readDiff(repo, namesIn(call), query, signal));
    const proposal = await requireProposal({ ...call, params: { id: query.proposal } });
    return orProblem(await readProposalDiff(repo, proposal, namesAround(call), query, signal));
  },
  async 'GET /commits/:id'(call) {
    await keepTurn(call.turns.inFlight);
    const { repo, params, query } = call;
    const asked = namesAround(call);
    // A proposal's commit holds nothing above its directory.
    const id = denyNames(repo.reader, asked) && query.proposal;
    const names = id ? namesOf((await requireProposal({ ...call, params: { id } })).path) : asked;
    return orProblem(await showCommit(repo, params.id, names, query, call.signal));
  },
  'GET /files': (call) => searchFiles(call.repo, namesAround(call, 'prefix'), call.query),
};
