import { Readable } from 'node:stream';
import { pageOf } from '../../core/api/contract';
import type { TRAINS_API } from '../../core/api/trains';
import { ZERO } from '../../core/oid';
import { ROOT } from '../../core/paths';
import { isRefusal } from '../../core/refusal';
import { isLimited, mayNotRead, readsAll } from '../../core/scopes';
import { noSuchRun } from '../../core/trains/runs';
import { describeRunners } from '../../db/activity';
import { findReadProposals } from '../../db/scopes';
import { pageOfRuns, type RunReport } from '../../db/trains/runs';
import { findReadProposal } from '../../monorepo/scopes/proposals';
import type { Reading } from '../../monorepo/scopes/sight';
import { cancelRun, retryRun } from '../../monorepo/trains/control';
import { addToLog, readLog } from '../../monorepo/trains/logs';
import { describeTrains } from '../../monorepo/trains/report';
import { isFlaky, keepTry, reportTry, takeRun, type Poll } from '../../monorepo/trains/runs';
import { endKeptTurns } from '../../runtime/caller';
import { requireAdmin } from '../auth';
import { orProblem, Problem } from '../problem';
import { allowSilence, INERT } from './answers';
import type { Call, Handlers, Reply } from './router';

type Described = Reply<'GET /runs/:id'>;

const VERDICT_ONLY = { subject: ZERO, before: null, commit: ZERO, exitCode: null, reason: null };

/** Without its whole footprint, a token gets only a run's verdict. */
async function describeAll({ db, reader }: Reading, runs: RunReport[]): Promise<Described[]> {
  const described = runs.map((run) => ({ ...run, flaky: isFlaky(run) }));
  if (!isLimited(reader)) return described;
  const shown = await findReadProposals(
    db,
    reader,
    runs.flatMap(({ proposals }) => proposals),
  );
  return described.map((run) => ({
    ...run,
    proposals: run.proposals.filter((id) => shown.some((proposal) => proposal.id === id)),
    ...(readsAll(reader, run.definition.footprint) ? {} : VERDICT_ONLY),
  }));
}

type RunCall = Call & { params: { id: number } };

async function findReadRun({ repo, requester, params }: RunCall): Promise<RunReport> {
  const [run] = await pageOfRuns(repo.db, { id: params.id, reader: requester }, 1);
  return orProblem(run ?? noSuchRun(params.id));
}

async function requireRun(call: RunCall): Promise<Described> {
  return (await describeAll(call.repo, [await findReadRun(call)]))[0] as Described;
}

/** For whatever can quote a run's output. */
async function requireFootprint(call: RunCall): Promise<void> {
  if (!isLimited(call.requester)) return;
  const { id, definition } = await findReadRun(call);
  if (readsAll(call.requester, definition.footprint)) return;
  throw new Problem(mayNotRead(call.requester, `all that run ${id} tests`));
}

/** A wait that is no work in flight, and that also ends when the client hangs up or the server stops. */
function longPoll(call: Call, waitSeconds: number): Poll {
  allowSilence(call);
  endKeptTurns();
  return { waitSeconds, signal: AbortSignal.any([call.signal, call.stopping]) };
}

export const trainsHandlers: Handlers<typeof TRAINS_API> = {
  'GET /trains': async ({ repo, query, around }) => ({
    items: await describeTrains(repo, around(query.path)),
    next: null,
  }),
  async 'GET /runners'({ repo, requester }) {
    requireAdmin(requester);
    return { items: await describeRunners(repo.db, repo.settings.runs.silenceSeconds), next: null };
  },
  async 'GET /runs'({ repo, requester: reader, around, query: { cursor, limit, ...query } }) {
    const filter = { ...query, reader, path: around(query.path), before: cursor };
    const isHidden = query.proposal && isLimited(reader) && isRefusal(await findReadProposal(repo, query.proposal));
    const runs = isHidden ? [] : await pageOfRuns(repo.db, filter, limit + 1);
    return pageOf(await describeAll(repo, runs), limit, ({ id }) => id);
  },
  'GET /runs/:id': requireRun,
  async 'GET /runs/:id/log'(call) {
    const { ctx, repo, query } = call;
    await requireFootprint(call);
    const { id } = await findReadRun(call);
    ctx.set({ ...INERT, 'Content-Type': 'text/plain; charset=utf-8', 'X-Accel-Buffering': 'no' });
    ctx.remove('Content-Disposition');
    const following = query.follow ? longPoll(call, Infinity).signal : undefined;
    if (following) ctx.flushHeaders();
    return Readable.from(readLog(repo, id, query.offset ?? 0, following));
  },
  async 'POST /runs/:id/retry'(call) {
    await requireFootprint(call);
    orProblem(await retryRun(call.repo, call.requester, call.params.id));
    return requireRun(call);
  },
  async 'POST /runs/:id/cancel'(call) {
    await requireFootprint(call);
    orProblem(await cancelRun(call.repo, call.requester, call.params.id));
    return requireRun(call);
  },
  async 'POST /runs/claim'(call) {
    const { repo, requester, body } = call;
    const run = await takeRun(repo, requester, body, longPoll(call, body.waitSeconds));
    if (!run) return { run: null };
    const origin = isLimited(requester) ? run.path : ROOT;
    return { run: { ...run, ...run.definition, origin, silenceSeconds: repo.settings.runs.silenceSeconds } };
  },
  async 'POST /runs/:id/heartbeat'(call) {
    const { repo, requester, params, body } = call;
    return { stop: await keepTry(repo, requester, params.id, body, longPoll(call, body.waitSeconds)) };
  },
  'POST /runs/:id/log': async ({ repo, requester, params, body }) => ({
    stop: !(await addToLog(repo, requester, params.id, body)),
  }),
  async 'POST /runs/:id/result'(call) {
    await requireFootprint(call);
    orProblem(await reportTry(call.repo, call.requester, call.params.id, call.body));
    return requireRun(call);
  },
};
