import { isRefusal, type Refusal } from '../core/refusal';
import type { GcOptions, GcReport, RepackOptions, RepackReport } from '../core/storage';
import { deleteExpiredLeases } from '../db/policy';
import { deleteOldStudies } from '../db/studies';
import { deleteOldRuns } from '../db/trains/runs';
import type { Monorepo } from '../monorepo/monorepo';
import { closeAbandoned } from '../monorepo/proposals/actions';
import { collectGarbage } from '../monorepo/storage/gc';
import { repack } from '../monorepo/storage/repack';
import { expireTokens } from '../monorepo/tokens/tokens';
import { expireRows, reap, type Reaped } from '../monorepo/upkeep/reap';
import { auditViews, expireViews } from '../monorepo/upkeep/views';
import { counter } from '../runtime/metrics';
import { withHeartbeats } from './support';

const runs = counter('upkeep_runs_total', 'Runs of GC and repacking, by refusal code or OK', ['job', 'code']);

export interface UpkeepActivities {
  reap: () => Promise<Reaped>;
  auditViews: () => Promise<{ repaired: number }>;
  /** Gives how many of each kind expired. */
  expire: () => Promise<Record<string, number>>;
  repackStore: (options: RepackOptions) => Promise<RepackReport | Refusal>;
  collectGarbage: (options: GcOptions) => Promise<GcReport | Refusal>;
}

export function upkeepActivities(repo: Monorepo): UpkeepActivities {
  /** Nobody waits for a scheduled run, so the log and the metric are where its refusal shows. */
  async function reported<Report>(job: string, work: (signal: AbortSignal) => Promise<Report>): Promise<Report> {
    const report = await withHeartbeats(work);
    runs.inc({ job, code: isRefusal(report) ? report.code : 'OK' });
    if (isRefusal(report)) repo.log.error({ job, code: report.code }, report.message);
    else repo.log.debug({ job, report }, 'upkeep is done');
    return report;
  }
  return {
    reap: () => withHeartbeats(() => reap(repo)),
    auditViews: () => withHeartbeats(async (signal) => ({ repaired: (await auditViews(repo, signal)).length })),
    expire: () =>
      withHeartbeats(async (signal) => ({
        views: await expireViews(repo, signal),
        tokens: await expireTokens(repo),
        leases: await deleteExpiredLeases(repo.db),
        rows: await expireRows(repo, signal),
        studies: await deleteOldStudies(repo.db),
        proposals: await closeAbandoned(repo),
        runs: await deleteOldRuns(repo.db, repo.settings.runs.retentionSeconds),
      })),
    repackStore: (options) => reported('repack', (signal) => repack(repo, options, signal)),
    collectGarbage: (options) => reported('gc', (signal) => collectGarbage(repo, options, signal)),
  };
}
