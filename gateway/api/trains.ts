import { Readable } from 'node:stream';
import { pageOf } from '../../core/api/contract';
import type { TRAINS_API } from '../../core/api/trains';
import { noSuchRun } from '../../core/trains/runs';
import { findRun, pageOfRuns, type RunReport } from '../../db/trains/runs';
import { cancelRun, retryRun } from '../../monorepo/trains/control';
import { addToLog, readLog } from '../../monorepo/trains/logs';
import { describeTrains } from '../../monorepo/trains/report';
import { isFlaky, keepTry, reportTry, takeRun, type Poll } from '../../monorepo/trains/runs';
import { endKeptTurns } from '../../runtime/caller';
import { orProblem } from '../problem';
import { allowSilence, INERT } from './answers';
import type { Call, Handlers, Reply } from './router';

type Described = Reply<'GET /runs/:id'>;

const describe = (run: RunReport): Described => ({ ...run, flaky: isFlaky(run) });

async function requireRun({ repo, params }: Call & { params: { id: number } }): Promise<Described> {
  return describe(orProblem((await findRun(repo.db, params.id)) ?? noSuchRun(params.id)));
}

/** A wait that is no work in flight, and that also ends when the client hangs up or the server stops. */
function longPoll(call: Call, waitSeconds: number): Poll {
  allowSilence(call);
  endKeptTurns();
  return { waitSeconds, signal: AbortSignal.any([call.signal, call.stopping]) };
}

export const trainsHandlers: Handlers<typeof TRAINS_API> = {
  'GET /trains': async ({ repo, query, path }) => ({ items: await describeTrains(repo, path(query.path)), next: null }),
  async 'GET /runs'({ repo, path, query: { cursor, limit, ...query } }) {
    const runs = await pageOfRuns(repo.db, { ...query, path: path(query.path), before: cursor }, limit + 1);
    return pageOf(runs.map(describe), limit, ({ id }) => id);
  },
  'GET /runs/:id': requireRun,
  async 'GET /runs/:id/log'(call) {
    const { ctx, repo, query } = call;
    const { id } = await requireRun(call);
    ctx.set({ ...INERT, 'Content-Type': 'text/plain; charset=utf-8', 'X-Accel-Buffering': 'no' });
    ctx.remove('Content-Disposition');
    const following = query.follow ? longPoll(call, Infinity).signal : undefined;
    if (following) ctx.flushHeaders();
    return Readable.from(readLog(repo, id, query.offset ?? 0, following));
  },
  async 'POST /runs/:id/retry'(call) {
    orProblem(await retryRun(call.repo, call.requester, call.params.id));
    return requireRun(call);
  },
  async 'POST /runs/:id/cancel'(call) {
    orProblem(await cancelRun(call.repo, call.requester, call.params.id));
    return requireRun(call);
  },
  async 'POST /runs/claim'(call) {
    const { repo, requester, body } = call;
    const run = await takeRun(repo, requester, body, longPoll(call, body.waitSeconds));
    return { run: run ? { ...run, ...run.definition, silenceSeconds: repo.settings.runs.silenceSeconds } : null };
  },
  async 'POST /runs/:id/heartbeat'(call) {
    const { repo, requester, params, body } = call;
    return { stop: await keepTry(repo, requester, params.id, body, longPoll(call, body.waitSeconds)) };
  },
  'POST /runs/:id/log': async ({ repo, requester, params, body }) => ({
    stop: !(await addToLog(repo, requester, params.id, body)),
  }),
  async 'POST /runs/:id/result'(call) {
    orProblem(await reportTry(call.repo, call.requester, call.params.id, call.body));
    return requireRun(call);
  },
};
