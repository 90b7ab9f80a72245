import type { QUEUE_API } from '../../core/api/queue';
import { isLimited, reads } from '../../core/scopes';
import { readActivity } from '../../db/activity';
import { countBlocked } from '../../db/proposals/inbox';
import { findActiveRows, readControl } from '../../db/queue';
import { clearHardStop, pauseOrResume } from '../../monorepo/queue/control';
import { requireAdmin } from '../auth';
import { orProblem } from '../problem';
import type { Call, Handlers, Reply } from './router';

async function describeQueue({ repo: { db }, requester }: Call): Promise<Reply<'GET /queue'>> {
  const [control, rows, blocked] = await Promise.all([
    readControl(db),
    findActiveRows(db),
    countBlocked(db, requester),
  ]);
  const items = rows
    .filter(({ path }) => reads(requester, path))
    .map((row, index) => ({ ...row, position: index + 1 }));
  const stopReason = isLimited(requester) ? null : control.stopReason;
  return { ...control, stopReason, blocked, depth: items.length, items };
}

async function setPaused(call: Call, paused: boolean): Promise<Reply<'GET /queue'>> {
  await pauseOrResume(call.repo, requireAdmin(call.requester), paused);
  return describeQueue(call);
}

export const queueHandlers: Handlers<typeof QUEUE_API> = {
  'GET /queue': describeQueue,
  'GET /queue/activity': ({ repo }) => readActivity(repo.db),
  'POST /queue/pause': (call) => setPaused(call, true),
  'POST /queue/resume': (call) => setPaused(call, false),
  async 'POST /queue/clear-hard-stop'(call) {
    const { repaired } = orProblem(await clearHardStop(call.repo, requireAdmin(call.requester)));
    return { ...(await describeQueue(call)), repaired };
  },
};
